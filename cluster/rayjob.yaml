# One night's sweep on KubeRay 1.6 or newer: a cluster that grows to 8 GPUs, and is deleted when the job ends.
# Replace each CHANGE_ME, here and in cache.yaml. To run it once:
#   kubectl apply --filename cluster/cache.yaml && kubectl create --filename cluster/rayjob.yaml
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
          securityContext: {fsGroup: 100, fsGroupChangePolicy: OnRootMismatch} # the image's group may write the volume
          volumes:
            - {name: cache, persistentVolumeClaim: {claimName: acts-cache}}
          containers:
            - name: head
              image: CHANGE_ME/acts-ray:0.1.0
              ports: # once one is listed, some releases of KubeRay leave the others off the head's service
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: metrics, containerPort: 8080}
              volumeMounts:
                - {name: cache, mountPath: /cache}
              env:
                - {name: HF_HUB_CACHE, value: /cache/hub}
                - {name: ACTS_CACHE_DIR, value: /cache/acts}
                - {name: ACTS_CACHE_GB, value: "300"}
              envFrom:
                - secretRef: {name: acts-storage} # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
                - secretRef: {name: acts-hub, optional: true} # HF_TOKEN
                - secretRef: {name: acts-mlflow, optional: true} # MLFLOW_TRACKING_URI, and its credentials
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
            securityContext: {fsGroup: 100, fsGroupChangePolicy: OnRootMismatch}
            volumes:
              - {name: cache, persistentVolumeClaim: {claimName: acts-cache}}
            containers:
              - name: worker
                image: CHANGE_ME/acts-ray:0.1.0
                ports:
                  - {name: metrics, containerPort: 8080}
                volumeMounts:
                  - {name: cache, mountPath: /cache}
                env:
                  - {name: HF_HUB_CACHE, value: /cache/hub}
                  - {name: ACTS_CACHE_DIR, value: /cache/acts}
                  - {name: ACTS_CACHE_GB, value: "300"}
                  - {name: VLLM_CACHE_ROOT, value: /cache/vllm} # what it compiles
                envFrom:
                  - secretRef: {name: acts-checkpoints, optional: true} # AWS keys that only read checkpoints
                  - secretRef: {name: acts-hub, optional: true}
                resources:
                  requests: {cpu: "6", memory: 48Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "6", memory: 48Gi, nvidia.com/gpu: "1"}
