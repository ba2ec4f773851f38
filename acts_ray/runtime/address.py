"""Chooses the address for `ray.init`, which would wait for minutes on one where no cluster answers."""

import os
from time import monotonic, sleep

import grpc
from ray._private import services
from ray._private.gcs_utils import create_gcs_channel
from ray.core.generated import gcs_pb2, gcs_service_pb2, gcs_service_pb2_grpc, ray_client_pb2, ray_client_pb2_grpc
from ray.exceptions import AuthenticationError

from acts_ray.support.errors import ActsError
from acts_ray.support.progress import note

NEW = "local"  # Ray's word for a cluster of one's own
WAIT = 5.0  # seconds for an answer

_CLIENT = "ray://"
_NO_NODE = "no node of that cluster runs on this machine"
_OTHERWISE = "unset it to start a Ray of this run's own"


def choose_address() -> str:
    """Give the address of a cluster that answers, or else `NEW`. One that the user gave is never passed over."""
    if given := os.environ.get("RAY_ADDRESS"):
        return given if given == NEW else _given(given)
    if not (found := services.find_bootstrap_address(None)):
        return NEW
    try:
        fault = _fault(services.canonicalize_bootstrap_address(found) or found, _patience())
    except ValueError:
        fault = "it is not a host and a port"
    if fault:
        note(f"starting a new Ray: an earlier one left the address {found:.80}, but {fault}")
    return NEW if fault else found


def _given(given: str) -> str:
    start = f"cannot join Ray at RAY_ADDRESS={given}"
    if "://" in given.removeprefix(_CLIENT):
        raise ActsError(f"{start}: send a job to a dashboard's address with `acts submit`, or {_OTHERWISE}")
    try:
        address = given if given.startswith(_CLIENT) else services.canonicalize_bootstrap_address_or_die(given)
    except ConnectionError:
        raise ActsError(f"{start}: no Ray runs on this machine. Start one, or {_OTHERWISE}") from None
    except ValueError:
        raise ActsError(f"{start}: it should be HOST:PORT or `auto`") from None
    deadline = monotonic() + _patience()
    while fault := _fault(address, max(deadline - monotonic(), 1)):
        if monotonic() > deadline - 1:
            where = "" if address == given else f" ({address})"
            raise ActsError(f"{start}{where}: {fault}. Check the cluster and the address, or {_OTHERWISE}")
        sleep(0.5)  # its head may be starting
    return address


def _patience() -> float:
    """Ray's own setting for a head that is slow to answer holds here too."""
    seconds = os.environ.get("RAY_gcs_server_port_wait_time_s", "")  # noqa: SIM112
    return max(WAIT, int(seconds)) if seconds.isdecimal() else WAIT


def _fault(address: str, seconds: float) -> str | None:
    """Say why Ray could not be joined there. An open port proves nothing, so this asks in Ray's own protocol."""
    try:
        with create_gcs_channel(address.removeprefix(_CLIENT)) as channel:  # with Ray's TLS and token
            if address.startswith(_CLIENT):
                ping = ray_client_pb2.ClusterInfoRequest(type=ray_client_pb2.ClusterInfoType.PING)
                ray_client_pb2_grpc.RayletDriverStub(channel).ClusterInfo(ping, timeout=seconds)
                return None
            alive = gcs_service_pb2.GetAllNodeInfoRequest(state_filter=gcs_pb2.GcsNodeInfo.ALIVE)
            reply = gcs_service_pb2_grpc.NodeInfoGcsServiceStub(channel).GetAllNodeInfo(alive, timeout=seconds)
    except AuthenticationError:
        # With no token nothing can be asked, and Ray itself says so at once.
        return None if address.startswith(_CLIENT) or services.find_node_ids() else _NO_NODE
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            return None  # a live cluster, and Ray itself says at once what is wrong with the token
        late = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        return "nothing there answers in time" if late else "no Ray head listens there"
    if {node.node_id.hex() for node in reply.node_info_list}.isdisjoint(services.find_node_ids()):
        return _NO_NODE
    return None
