"""Checks what a machine or a cluster can run, without loading weights."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from packaging.requirements import Requirement

from acts_analysis.io.locations import put
from acts_ray.engines.spec import EngineSpec, Origin
from acts_ray.job.engine_choice import vllm_build
from acts_ray.job.plan import Plan
from acts_ray.job.source import shipped_jobs
from acts_ray.results.folder import RunFolder, cause_of
from acts_ray.results.manifest import libraries
from acts_ray.runs import file_check, model_check, tracking
from acts_ray.runs.plan import make_plan
from acts_ray.support.errors import ActsError


class Finding(NamedTuple):
    state: Literal["ok", "warning", "error"]
    place: str
    subject: str
    detail: str


class Machine(NamedTuple):
    versions: dict[str, str]
    gpus: int
    findings: list[Finding]


def examine(job: str | None, out: str | None, data_dir: Path | None, overrides: Mapping[str, Any]) -> Iterator[Finding]:
    """It looks at a cluster only if RAY_ADDRESS names one, as it does inside a Ray job. It never starts Ray."""
    plan, on_cluster = None, bool(os.environ.get("RAY_ADDRESS"))
    if job:
        try:
            plan = make_plan(job, data_dir=data_dir, overrides=overrides)
            yield Finding("ok", "here", "job", f"{plan.samples:,} samples; its data and prompts are in order")
            warnings = dict.fromkeys(warning for model in plan.models for warning in model.warnings)
            yield from (Finding("warning", "here", "models", warning) for warning in warnings)
            served = (model for model in plan.models if model.spec.server)
            yield from (Finding("ok", "here", model.name, model.spec.describe()) for model in served)
            yield from _tracking(plan)
        except ActsError as error:
            yield Finding("error", "here", "job", str(error))
    if out or not on_cluster:
        yield _storage(out or "runs")
    specs = [model.spec for model in plan.models if not model.simulated and not model.spec.server] if plan else []
    here = examine_machine([] if on_cluster else specs)
    yield from here.findings
    if on_cluster:
        try:
            yield from _cluster(here, plan, specs)
        except ActsError as error:
            yield Finding("error", "cluster", "ray", str(error))
    elif plan and (most := max(model.spec.gpus for model in plan.models) * max(1, plan.job.replicas.min)) > here.gpus:
        yield Finding("error", "here", "gpus", f"the job needs {most:g}, and this machine has {here.gpus}")


def is_job(argument: str) -> bool:
    """A job is a file or a shipped job's name. Anything else is taken for a model."""
    return Path(argument).is_file() or argument in shipped_jobs() or argument.endswith((".yaml", ".yml", ".json"))


def examine_model(model_id: str, overrides: Mapping[str, Any]) -> Iterator[Finding]:
    try:
        *earlier, model = model_check.resolve(model_id, overrides)
    except ActsError as error:
        yield Finding("error", "here", "model", str(error))
        return
    if model.pattern:
        names = ", ".join(each.name for each in (*earlier, model))
        yield Finding("ok", "here", "matches", f"{names}; the rest is of {model.name}")
    yield from (Finding("ok", "here", subject, detail) for subject, detail in model_check.facts(model))
    if model.engine_fault:
        yield Finding("warning", "here", "cannot run here", model.engine_fault)
    refusals = model_check.methods(model)
    for reason in dict.fromkeys([None, *refusals.values()]):
        names = ", ".join(name for name, own in refusals.items() if own == reason)
        yield (
            Finding("warning", "here", "will not work", f"{names}: {reason}")
            if reason
            else Finding("ok", "here", "will work", names)
        )


def examine_machine(specs: Sequence[EngineSpec]) -> Machine:
    versions = {"python": platform.python_version()} | libraries()
    listed = Finding("ok", "here", "versions", ", ".join(f"{name} {version}" for name, version in versions.items()))
    count, gpus = _gpus()
    wanted = {spec.tokenizer: "tokenizer" for spec in specs if spec.tokenizer} | {
        spec.origin: "model" for spec in specs
    }
    files = [_files(origin, kind) for origin, kind in wanted.items()]
    return Machine(versions, count, [listed, *_unmet(), gpus, *files])


def _cluster(driver: Machine, plan: Plan | None, specs: Sequence[EngineSpec]) -> Iterator[Finding]:
    from acts_ray.runtime import cluster
    from acts_ray.runtime.connection import connected
    from acts_ray.runtime.launcher import RayLauncher

    with connected():
        for name, resources, machine in cluster.on_each_node(examine_machine, specs):
            if isinstance(machine, str):
                yield Finding("error", name, "ray", f"cannot run acts-ray there: {machine}")
                continue
            yield from (each._replace(place=name) for each in machine.findings if each.subject != "versions")
            theirs, ours = machine.versions, driver.versions
            odd = [
                f"{key} {theirs.get(key, 'missing')}, where the driver's is {ours.get(key, 'missing')}"
                for key in sorted(theirs.keys() | ours.keys())
                if theirs.get(key) != ours.get(key)
            ]
            yield Finding("error" if odd else "ok", name, "versions", "; ".join(odd) or "the same as the driver's")
            if (offered := resources.get("GPU", 0)) > machine.gpus:
                yield Finding("warning", name, "gpus", f"Ray offers {offered:g}, and torch finds {machine.gpus}")
        growth = "it does not autoscale" if cluster.is_fixed() else "it autoscales; nodes that are down are not checked"
        yield Finding("ok", "cluster", "size", f"{cluster.gpu_count():g} GPUs now; {growth}")
        for model in plan.models if plan else ():
            assert plan
            try:
                yield Finding(
                    "ok", "cluster", model.name, f"up to {RayLauncher(plan.inputs).allot(model).max} replicas"
                )
            except ActsError as error:
                yield Finding("error", "cluster", model.name, str(error))


def _unmet() -> Iterator[Finding]:
    with suppress(metadata.PackageNotFoundError):  # a checkout that is not installed
        for needed in map(Requirement, metadata.requires("acts-ray") or ()):
            if not needed.marker or needed.marker.evaluate({"extra": "vllm"}):
                found = next((each.version for each in metadata.distributions(name=needed.name)), None)
                if not (needed.specifier.contains(found, prereleases=True) if found else needed.marker):
                    detail = f"acts-ray needs {needed.name}{needed.specifier}, and has {found or 'none'}"
                    yield Finding("error", "here", "packages", detail)


def _gpus() -> tuple[int, Finding]:
    build = vllm_build()
    engine = f"`engine: auto` is {'vllm' if build else 'torch'}"
    names = _output("nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader")
    if not names:
        catch = ", which needs one" if build == "gpu" else ""
        return 0, Finding("ok", "here", "gpus", f"no NVIDIA GPU; {engine}{catch}")
    # In a process of its own, since CUDA keeps memory on each GPU that it has opened.
    usable = "import torch; print(sum(torch.ones(1, device=i).item() > 0 for i in range(torch.cuda.device_count())))"
    count = int((_output(sys.executable, "-c", usable) or ["0"])[-1])
    found = "; ".join(f"{names.count(name)} × {name}" for name in dict.fromkeys(names))
    if not count:
        return 0, Finding("error", "here", "gpus", f"{found}, but torch cannot use them; check its CUDA build")
    if build != "gpu":
        return count, Finding("warning", "here", "gpus", f"{found}; for speed, install acts-ray's [vllm] extra")
    return count, Finding("ok", "here", "gpus", f"{found}; {engine}")


def _output(*command: str) -> list[str]:
    # Ray hides the GPUs from a task that holds none.
    environment = {key: value for key, value in os.environ.items() if value or key != "CUDA_VISIBLE_DEVICES"}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.splitlines()


def _files(origin: Origin, kind: str) -> Finding:
    try:
        return Finding("ok", "here", origin.id, file_check.look_for(origin, kind))
    except ActsError as error:
        return Finding("error", "here", origin.id, str(error))


def _tracking(plan: Plan) -> Iterator[Finding]:
    try:
        tracking.check(plan)
    except ActsError as error:
        yield Finding("error", "here", "mlflow", str(error))


def _storage(out: str) -> Finding:
    """Writes, lists, reads and deletes, as a run does."""
    try:
        folder = RunFolder(out)
        folder.check_lasts()
        path, room = folder.path, ""
        if isinstance(path, Path):
            path = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
            room = f", with {shutil.disk_usage(path).free / 1e9:,.0f} GB free"
        probe = path / f".doctor-{uuid4().hex}"
        put(probe, b"acts")
        whole = probe in list(path.glob(probe.name)) and probe.read_bytes() == b"acts"
        probe.unlink()
    except ActsError as error:
        return Finding("error", "here", "storage", str(error))
    except OSError as error:
        return Finding("error", "here", "storage", f"cannot write {out}: {cause_of(error)}")
    if not whole:
        return Finding("error", "here", "storage", f"{out} did not give back what was just written")
    return Finding("ok", "here", "storage", f"{out} can be written{room}")
