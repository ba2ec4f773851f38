# One image for the head and the workers. From the repository's root:
#   docker build --file cluster/Dockerfile --tag CHANGE_ME/acts-ray:0.1.0 .
FROM rayproject/ray:2.61.0-py312-cu130

ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_process_group_cleanup_enabled=true \
    VLLM_NO_USAGE_STATS=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    HF_HUB_DISABLE_TELEMETRY=1

COPY --chown=ray pyproject.toml constraints.txt README.md /tmp/acts-ray/
COPY --chown=ray acts_ray /tmp/acts-ray/acts_ray
COPY --chown=ray analysis /tmp/acts-ray/analysis
COPY --chown=ray jobs /tmp/acts-ray/jobs
# boto3 is for Ray's autoscaler on AWS.
RUN pip install --no-cache-dir --constraint /tmp/acts-ray/constraints.txt vllm==0.35.0 boto3==1.45.8 '/tmp/acts-ray[mlflow]'
