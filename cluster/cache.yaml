# The volume on which rayjob.yaml's pods share weights and what vLLM compiles. It outlasts each night's cluster.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: acts-cache
spec:
  accessModes: [ReadWriteMany]
  storageClassName: CHANGE_ME # one that many nodes can mount, with locks that hold between them, such as NFS 4
  resources:
    requests: {storage: 500Gi} # ACTS_CACHE_GB, and room for the Hub's models and vLLM's cache
