"""The files that launch clusters, against the schemas that their readers publish."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import resources
from pathlib import Path

import botocore.session
import jsonschema
import kubernetes_validate
import yaml
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from typer.main import get_command

from acts_ray.cli.app import app
from acts_ray.job.schema import JobFile
from acts_ray.job.source import read

ROOT = Path(__file__).parents[2]
AWS = yaml.safe_load((ROOT / "ray-cluster.yaml").read_text())
RAYJOB = yaml.safe_load((ROOT / "cluster/rayjob.yaml").read_text())["spec"]
NIGHTLY = list(yaml.safe_load_all((ROOT / "cluster/nightly.yaml").read_text()))
CLAIM = yaml.safe_load((ROOT / "cluster/cache.yaml").read_text())
GROUPS = [RAYJOB["rayClusterSpec"]["headGroupSpec"], *RAYJOB["rayClusterSpec"]["workerGroupSpecs"]]


def test_the_aws_cluster_fits_rays_schema_and_ec2s():
    jsonschema.validate(AWS, json.loads(resources.files("ray").joinpath("autoscaler/ray-schema.json").read_text()))
    launch = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for node in AWS["available_node_types"].values():
        validate_parameters(node["node_config"] | {"MinCount": 1, "MaxCount": 1}, launch)
        assert node["node_config"]["InstanceType"] in launch.members["InstanceType"].enum


def test_kubernetes_objects_and_pods_fit_its_schema():
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | group["template"] for group in GROUPS]
    for each in [*NIGHTLY, CLAIM, *pods]:
        assert kubernetes_validate.validate(each, "1.33", strict=True) == "1.33"


def test_every_pod_keeps_its_caches_on_the_shared_volume():
    assert CLAIM["spec"]["accessModes"] == ["ReadWriteMany"]
    assert "cache.yaml" in yaml.safe_load((ROOT / "cluster/kustomization.yaml").read_text())["resources"]
    settings = []
    for pod in (group["template"]["spec"] for group in GROUPS):
        (volume,), (container,) = pod["volumes"], pod["containers"]
        (mount,) = container["volumeMounts"]
        assert (volume["persistentVolumeClaim"]["claimName"], volume["name"]) == (
            CLAIM["metadata"]["name"],
            mount["name"],
        )
        settings.append({each["name"]: each["value"] for each in container["env"]})
    head, worker = settings
    assert head.items() <= worker.items()
    assert int(worker["ACTS_CACHE_GB"]) < int(CLAIM["spec"]["resources"]["requests"]["storage"].removesuffix("Gi"))
    # The libraries themselves say where they would write.
    code = "from huggingface_hub.constants import HF_HUB_CACHE as hub; from acts_ray.engines.download_cache import *; "
    command = [sys.executable, "-c", code + "print(hub, cache_folder())"]
    folders = subprocess.check_output(command, env=os.environ | worker, text=True).split()
    assert [Path(folder).parent for folder in [*folders, worker["VLLM_CACHE_ROOT"]]] == [Path(mount["mountPath"])] * 3


def test_every_node_serves_metrics_on_kuberays_port_and_only_the_head_may_write_runs():
    head, worker = (group["template"]["spec"]["containers"][0] for group in GROUPS)
    ports = [{port["name"]: port["containerPort"] for port in each["ports"]} for each in (head, worker)]
    assert ports == [{"gcs-server": 6379, "dashboard": 8265, "metrics": 8080}, {"metrics": 8080}]
    for kind in "head", "worker":
        assert "--metrics-export-port=8080" in AWS[f"{kind}_start_ray_commands"][1].split()
    assert {each["secretRef"]["name"] for each in worker["envFrom"]} == {"acts-checkpoints", "acts-hub"}


def test_the_nightly_command_is_one_of_ours_and_its_replicas_fit_both_caps():
    program, command, *arguments = shlex.split(RAYJOB["entrypoint"])
    given = get_command(app).commands[command].make_context(command, arguments).params
    assert (program, given["nightly"]) == ("acts", True)
    most = JobFile(**read(given["job"]).data).replicas.max
    assert most == AWS["max_workers"] == GROUPS[1]["maxReplicas"]


def test_the_versions_agree_and_the_image_has_its_files():
    docker, project = (ROOT / "cluster/Dockerfile").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    ray = re.search(r"^ray==(.*)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert f"FROM rayproject/ray:{ray}-" in docker
    assert RAYJOB["rayClusterSpec"]["rayVersion"] == ray
    (vllm,) = map(Requirement, project["project"]["optional-dependencies"]["vllm"])
    assert re.search(r"vllm==(\S+)", docker)[1] in vllm.specifier
    images = {AWS["docker"]["image"], *(group["template"]["spec"]["containers"][0]["image"] for group in GROUPS)}
    assert images == {f"CHANGE_ME/acts-ray:{project['project']['version']}"}
    for names in re.findall(r"^COPY --chown=ray (.*) \S+$", docker, re.MULTILINE):
        assert all((ROOT / name).exists() for name in names.split())
