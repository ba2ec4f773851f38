"""Waits for EC2's notice that this spot instance will end, and passes it on to Ray, which does not look for it.

`ray-cluster.yaml` starts this on each worker. Its arguments are those of `ray drain-node`.
"""

import os
import subprocess
import sys
import time
from http.client import HTTPException
from urllib.request import ProxyHandler, Request, build_opener

POLL_S = 5  # as AWS recommends
NOTICE_S = 110  # of its two minutes, what is left at worst


def has_notice(endpoint: str) -> bool:
    """Ask in the way of IMDSv2. The page exists only once there is a notice."""
    fetch = build_opener(ProxyHandler({})).open
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    try:
        with fetch(Request(f"{endpoint}/latest/api/token", headers=lifetime, method="PUT"), timeout=2) as reply:
            token = {"X-aws-ec2-metadata-token": reply.read().decode()}
        with fetch(Request(f"{endpoint}/latest/meta-data/spot/instance-action", headers=token), timeout=2):
            return True
    except (OSError, HTTPException):
        return False


def main() -> None:
    endpoint = os.environ["AWS_EC2_METADATA_SERVICE_ENDPOINT"].rstrip("/")
    drain = ["ray", "drain-node", "--reason=DRAIN_NODE_REASON_PREEMPTION", "--reason-message=EC2 spot notice"]
    drain += [f"--deadline-remaining-seconds={NOTICE_S}", *sys.argv[1:]]
    while not has_notice(endpoint) or subprocess.run(drain).returncode:
        time.sleep(POLL_S)


if __name__ == "__main__":
    main()
