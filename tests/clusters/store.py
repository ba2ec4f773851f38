"""A real S3 server, SeaweedFS, behind a relay that can be cut."""

import json
import select
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

from pyarrow import fs

from clusters.nodes import free_port, until

KEY, SECRET = "acts-test", "not-a-real-secret"


class Store:
    def __init__(self, folder):
        self.down = False
        self.halt_at = None  # a request that starts with these bytes gets only halfway, and sets `halted`
        self.halted = threading.Event()
        self._folder, self._port = folder, free_port()
        self._relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda client, *_: self._pass_on(client))
        self._relay.daemon_threads = True
        self.environment = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        self.environment["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{self._relay.server_address[1]}"
        self.environment["AWS_EC2_METADATA_DISABLED"] = "true"

    def __enter__(self):
        user = {"name": "acts", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (config := self._folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        ports = {"s3": self._port} | {part: free_port() for part in ("master", "volume", "filer")}
        options = [f"-{part}.port={port}" for part, port in ports.items()]
        options += [f"-{part}.port.grpc={free_port()}" for part in ports]
        options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={self._folder}", "-s3", f"-s3.config={config}"]
        options += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-master.telemetry=false", "-s3.port.iceberg=0"]
        with (self._folder / "log").open("w") as log:
            self._server = subprocess.Popen(["weed", "server", *options], cwd=self._folder, stdout=log, stderr=log)
        threading.Thread(target=self._relay.serve_forever, daemon=True).start()
        # Past the relay, and past the code under test.
        self.direct = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{self._port}",
            allow_bucket_creation=True,
        )
        try:
            until(self._takes_a_file, "SeaweedFS")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._relay.shutdown()
        self._relay.server_close()
        self._server.kill()
        self._server.wait()

    def _takes_a_file(self):
        assert self._server.poll() is None, (self._folder / "log").read_text()[-2000:]
        with suppress(OSError):
            self.direct.create_dir("runs")
            with self.direct.open_output_stream("runs/ready") as file:
                file.write(b"?" * 10_000)
            return True

    def _pass_on(self, client):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            doomed = False
            while not self.down:
                for source in select.select([client, server], [], [], 0.2)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client and self.halt_at:
                        doomed |= (is_start := data.startswith(self.halt_at))
                        if doomed and (not is_start or data.partition(b"\r\n\r\n")[2]):  # the body has begun
                            server.sendall(data[: len(data) // 2])
                            self.halted.set()
                            while client.recv(1 << 16):
                                pass
                            return
                    (server if source is client else client).sendall(data)
