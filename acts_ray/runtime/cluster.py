"""Works out what replicas a Ray cluster can hold."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, inf
from typing import Any, TypeVar

import psutil
import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from acts_ray.engines.spec import EngineSpec
from acts_ray.job.schema import Replicas
from acts_ray.runtime.allotment import Allotment, Room
from acts_ray.runtime.connection import cause_of
from acts_ray.support.errors import InputError

T = TypeVar("T")


def gpu_count() -> float:
    return ray.cluster_resources().get("GPU", 0)


def on_each_node(function: Callable[..., T], *arguments: object) -> Iterator[tuple[str, dict[str, Any], T | str]]:
    """Give each node's name and resources, with what the function returned there, or why it did not."""
    nodes, task = [node for node in ray.nodes() if node["Alive"]], ray.remote(num_cpus=0, max_retries=0)(function)
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    calls = [task.options(scheduling_strategy=place).remote(*arguments) for place in places]
    for node, call in zip(nodes, calls, strict=True):
        kind = "head" if "node:__internal_head__" in node["Resources"] else "worker"
        try:
            found = ray.get(call, timeout=300)
        except RayError as error:
            found = cause_of(error)
        yield f"{kind} {node['NodeManagerAddress']} ({node['NodeID'][-6:]})", node["Resources"], found


def allot(spec: EngineSpec, replicas: Replicas) -> Allotment:
    """Refuse what a cluster of fixed size could never give, since Ray would wait for it for ever."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if spec.gpus:
        cpus = 0  # so that GPUs alone decide how many fit
        fit = sum(int(node.get("GPU", 0) * _per_gpu(spec.gpus) + 1e-9) for node in nodes)
        most = replicas.max or max(fit, replicas.min, 1)
    elif spec.engine == "sim":
        return Allotment(max=replicas.max or max(replicas.min, 1))
    else:
        # Ray gives a replica as many threads as it has CPUs.
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        most = replicas.max or max(replicas.min, 1)
        cpus = max(1, min(cores) // ceil(most / len(cores))) if cores else 1
        fit = sum(count // cpus for count in cores)
    if fit >= most or not is_fixed():
        return Allotment(max=most, cpus=cpus)
    if fit < max(1, replicas.min):
        kind, each = ("GPU", spec.gpus) if spec.gpus else ("CPU", cpus)
        have = [node.get(kind, 0) for node in nodes]
        spread = f", at most {max(have):g} on one node," if sum(have) > max(have) else ""
        raise InputError(
            f"the job needs {max(1, replicas.min)} × {each:g} {kind}s (replicas.min × {kind}s for each), "
            f"and this cluster has {sum(have):g}{spread} and does not autoscale",
            *(("gpus",) if spec.gpus else ()),
        )
    return Allotment(max=fit, cpus=cpus)


def room(models: Sequence[tuple[float, Allotment]], replicas: Replicas) -> Room:
    """Models, each given with its GPUs, share what the cluster holds now, or what the largest may take alone."""
    return Room(
        min=replicas.min,
        max=replicas.max or inf,
        gpus=max(gpu_count(), *(gpus * allotment.max for gpus, allotment in models)),
        without_gpus=max((allotment.max for gpus, allotment in models if not gpus), default=0),
    )


def _per_gpu(gpus: float) -> float:
    return 1 / gpus if gpus >= 1 else int(1 / gpus + 1e-9)  # a fraction cannot span two GPUs


def is_fixed() -> bool:
    ask = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001})(_monitor_is_read_only)
    return ray.get(ask.remote(ray.get_runtime_context().gcs_address.rpartition(":")[2]))


def _monitor_is_read_only(gcs_port: str) -> bool:
    """Ray has no call for this. A head with no monitor leaves scaling to something outside, as under KubeRay."""
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if any("autoscaler" in word and word.endswith("monitor.py") for word in words) and any(
            word.startswith("--gcs-address=") and word.endswith(f":{gcs_port}") for word in words
        ):
            return not any(word.startswith("--autoscaling-config") for word in words)
    return False
