"""`ray-cluster.yaml` through Ray's own AWS code. Each call is answered within this process, before it is signed."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from acts_ray.runtime import spot_notice
from clusters.spot import spot_service

boto3 = pytest.importorskip("boto3")

from ray.autoscaler._private.aws.config import bootstrap_aws  # noqa: E402
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider  # noqa: E402
from ray.autoscaler._private.aws.utils import resource_cache  # noqa: E402

ROOT = Path(__file__).parents[2]
_SUBNET = {"SubnetId": "subnet-1", "VpcId": "vpc-1", "AvailabilityZone": "us-west-2a"}
_NODE = {"InstanceId": "i-1", "State": {"Name": "running"}, "Tags": []}
_REPLIES = {
    "ec2:DescribeKeyPairs": {"KeyPairs": []},
    "ec2:CreateKeyPair": {"KeyName": "key", "KeyMaterial": "none"},
    "ec2:DescribeSecurityGroups": {"SecurityGroups": [{"GroupId": "sg-1", "GroupName": "acts", "VpcId": "vpc-1"}]},
    "ec2:DescribeSubnets": {"Subnets": [_SUBNET | {"State": "available", "MapPublicIpOnLaunch": True}]},
    "ec2:RunInstances": {"Instances": [_NODE]},
    "ec2:DescribeInstances": {"Reservations": [{"Instances": [_NODE]}]},
    "ec2:CreateTags": {},
    "ec2:TerminateInstances": {},
}


class UnexpectedCallError(Exception):
    pass


@pytest.fixture
def calls(monkeypatch, tmp_path):
    """The parameters of each action's last call."""
    made = {}

    def answer(model, params, **_):
        action = f"{model.service_model.service_name}:{model.name}"
        made[action] = params["body"]
        if action not in _REPLIES:
            raise UnexpectedCallError(action)
        return SimpleNamespace(status_code=200), _REPLIES[action]

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray writes an SSH key there
    session = boto3.Session(aws_access_key_id="none", aws_secret_access_key="none")
    session.events.register("before-call", answer)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", session)
    yield made
    resource_cache.cache_clear()


@pytest.fixture
def cluster():
    return yaml.safe_load((ROOT / "ray-cluster.yaml").read_text())


def statements(name):
    return json.loads((ROOT / f"cluster/aws-{name}-policy.json").read_text())["Statement"]


def test_ray_makes_no_group_and_no_role(calls, cluster):
    launched = bootstrap_aws(cluster)
    assert [action for action in calls if not action.startswith("ec2:Describe")] == ["ec2:CreateKeyPair"]
    for node in launched["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"] == ["CHANGE_ME"]
        assert node["node_config"]["IamInstanceProfile"] == {"Name": "CHANGE_ME"}


@pytest.mark.parametrize(
    ("node", "key", "action"),
    [("gpu", "SecurityGroupIds", "ec2:CreateSecurityGroup"), ("head", "IamInstanceProfile", "iam:GetInstanceProfile")],
)
def test_without_those_keys_ray_turns_to_its_defaults(calls, cluster, node, key, action):
    del cluster["available_node_types"][node]["node_config"][key]
    with pytest.raises(UnexpectedCallError, match=action):
        bootstrap_aws(cluster)


def test_the_heads_policy_names_each_call_in_a_workers_life(calls, cluster):
    worker = bootstrap_aws(cluster)["available_node_types"]["gpu"]["node_config"]
    calls.clear()
    provider = AWSNodeProvider(cluster["provider"], cluster["cluster_name"])
    provider.create_node(worker, {}, 1)
    (node,) = provider.non_terminated_nodes({})
    provider.set_node_tags(node, {"ray-node-status": "up-to-date"})
    provider.terminate_nodes([node])
    allowed = {action for statement in statements("autoscaler") for action in statement["Action"]}
    assert set(calls) == allowed - {"ec2:DescribeInstanceTypes", "iam:PassRole"}
    tag = [calls["ec2:RunInstances"][f"TagSpecification.1.Tag.1.{part}"] for part in ("Key", "Value")]
    assert tag == ["ray-cluster-name", cluster["cluster_name"]]


def test_the_policies_reach_one_bucket_and_only_this_clusters_nodes(cluster):
    buckets = {arn.partition("/")[0] for statement in statements("bucket") for arn in statement["Resource"]}
    assert buckets == {"arn:aws:s3:::CHANGE_ME_BUCKET"}
    ours = [{f"aws:{kind}Tag/ray-cluster-name": cluster["cluster_name"]} for kind in ("Request", "Resource")]
    for statement in statements("bucket") + statements("autoscaler") + statements("checkpoints"):
        assert not any("*" in action for action in statement["Action"])
        if "*" in statement["Resource"]:
            assert all(action.startswith("ec2:Describe") for action in statement["Action"])
        if any(arn.endswith(":instance/*") for arn in statement["Resource"]):
            assert statement["Condition"]["StringEquals"] in [*ours, {"ec2:CreateAction": "RunInstances"}]
        regions = {arn.split(":")[3] for arn in statement["Resource"] if arn.startswith("arn:aws:ec2")}
        assert regions <= {cluster["provider"]["region"]}


def test_workers_may_read_checkpoints_and_nothing_else():
    allowed = {
        (action, arn) for each in statements("checkpoints") for action in each["Action"] for arn in each["Resource"]
    }
    bucket = "arn:aws:s3:::CHANGE_ME_CHECKPOINT_BUCKET"
    assert allowed == {("s3:ListBucket", bucket), ("s3:GetObject", f"{bucket}/CHANGE_ME_PATH/*")}


@pytest.mark.parametrize("notice", [False, True])
def test_a_worker_drains_only_on_a_notice(notice):
    with spot_service(notice=notice) as endpoint:
        assert spot_notice.has_notice(endpoint) == notice
