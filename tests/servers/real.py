"""vLLM's and llama.cpp's own servers on loopback, with the tests' small model."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from clusters.nodes import free_port, until

ROOT = Path(__file__).parents[2]
KEY = "a-key-for-the-tests-0123456789"
KEY_ENV = "ACTS_TEST_SERVER_KEY"


class RealServer:
    """It has a process group of its own, which is all that is ever signalled."""

    def __init__(self, model, command, environment=()):
        self.model, self._port = model, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._command = [*map(str, command), "--host", "127.0.0.1", "--port", str(self._port), "--api-key", KEY]
        self._environment = os.environ | dict(environment)
        os.environ[KEY_ENV] = KEY

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def entry(self, **keys):
        return {"id": self.model, "engine": "server", "url": self.url, "api_key_env": KEY_ENV} | keys

    def start(self):
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                self._command, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
            try:
                until(lambda: self._is_up() or self._process.poll() is not None, "the server", 600)
                assert self._is_up(), os.pread(log.fileno(), 4000, max(0, log.seek(0, 2) - 4000)).decode()
            except BaseException:
                self.kill()
                raise

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _is_up(self):
        with suppress(httpx.HTTPError):
            return httpx.get(f"{self.url}/health", trust_env=False).is_success


def vllm_server(model, dtype="float32", context=1024, *, compiles=False):
    """`vllm serve` does not know the CPU build's package name. To compile would take longer than the tests."""
    command = [ROOT / ".venv-vllm/bin/python", "-m", "vllm.entrypoints.openai.api_server", "--model", model]
    command += ["--dtype", dtype, "--max-model-len", context, "--enable-prompt-tokens-details"]
    environment = {"VLLM_NO_USAGE_STATS": "1"}
    if not shutil.which("nvidia-smi"):
        command += ["--enforce-eager", "--no-enable-chunked-prefill", "--max-num-batched-tokens", max(context, 2048)]
        command += ["--block-size", 32]
        environment |= {
            "TORCHDYNAMO_DISABLE": str(int(not compiles)),
            "VLLM_CPU_KVCACHE_SPACE": "2",
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        }
        environment |= {"OMP_NUM_THREADS": str(os.cpu_count())}
    return RealServer(model, command, environment)


def llama_server(file, slots=4, context=1024):
    program = shutil.which("llama-server") or ROOT / ".venv-tools/bin/llama-server"
    command = [program, "--model", file, "--parallel", slots, "--ctx-size", slots * context]
    return RealServer(file.name, [*command, "--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"])
