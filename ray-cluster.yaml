# An autoscaling cluster on AWS. Replace each CHANGE_ME, then: ray up ray-cluster.yaml
# docs/clusters.md has the steps. This file is checked against Ray's own code and EC2's schema, and has never been launched.
cluster_name: acts # cluster/aws-autoscaler-policy.json names it too
auth_mode: token
max_workers: 8 # the cap: 8 GPUs
upscaling_speed: 8
idle_timeout_minutes: 2

provider:
  type: aws
  region: us-west-2
  availability_zone: us-west-2a,us-west-2b,us-west-2c
  cache_stopped_nodes: false # a stopped node's disk is still billed

auth:
  ssh_user: ubuntu

docker:
  image: CHANGE_ME/acts-ray:0.1.0 # built from cluster/Dockerfile, which pins the versions
  container_name: acts
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAY_USAGE_STATS_ENABLED=0
    - --env RAY_process_group_cleanup_enabled=true # a dead replica's children must not keep its GPUs

head_node_type: head
# Keep SecurityGroupIds on every node type, or Ray makes a group with SSH open to all addresses. `IpPermissions` only adds
# to those rules. Keep IamInstanceProfile too, or Ray gives the head all of EC2 and S3.
available_node_types:
  # On demand, since it runs the driver. Only the driver writes the run.
  head:
    resources: {CPU: 0} # keeps replicas off it
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &image CHANGE_ME # the region's Deep Learning Base GPU AMI, with Docker and a driver for CUDA 13
      SecurityGroupIds: [&group CHANGE_ME] # admits SSH from your address, and all traffic from its own members
      IamInstanceProfile: {Name: CHANGE_ME} # with cluster/aws-{bucket,autoscaler,checkpoints}-policy.json
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3, DeleteOnTermination: true}}
  # One L40S. For `gpus: 4`, use g6e.12xlarge with {CPU: 48, GPU: 4}: a replica cannot span nodes.
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge
      ImageId: *image
      SecurityGroupIds: [*group]
      IamInstanceProfile: {Name: CHANGE_ME} # another role, with only cluster/aws-checkpoints-policy.json
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 300, VolumeType: gp3, DeleteOnTermination: true}}

# For gated models, add: ~/.cache/huggingface/token: ~/.cache/huggingface/token
file_mounts: {}

# Empty, or Ray's defaults would install unpinned packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --metrics-export-port=8080
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --metrics-export-port=8080
  - >- # so that replicas hand over their work, and are replaced, in a spot notice's two minutes
    AWS_EC2_METADATA_SERVICE_ENDPOINT=http://169.254.169.254
    setsid --fork python -m acts_ray.runtime.spot_notice --address=$RAY_HEAD_IP:6379 </dev/null >/tmp/spot-notice.log 2>&1
