# One night's sweep on KubeRay 1.6 or newer: a cluster that grows to 8 GPUs, and is deleted when the job ends.
# Replace each CHANGE_ME. To run it once: kubectl create --filename cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: acts-nightly-
spec:
  entrypoint: acts run nightly --nightly --out s3://CHANGE_ME/nightly
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  backoffLimit: 1 # a retry gets a new cluster, and resumes the run
  activeDeadlineSeconds: 36000
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"} # keeps replicas off it
      template:
        spec:
          containers:
            - name: head
              image: CHANGE_ME/acts-ray:0.1.0
              envFrom:
                - secretRef: {name: acts-storage} # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
                - secretRef: {name: acts-hub, optional: true} # HF_TOKEN
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: CHANGE_ME/acts-ray:0.1.0
                envFrom:
                  - secretRef: {name: acts-hub, optional: true}
                resources:
                  requests: {cpu: "6", memory: 48Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "6", memory: 48Gi, nvidia.com/gpu: "1"}
