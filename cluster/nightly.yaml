# Creates rayjob.yaml each night. Install it with: kubectl apply --kustomize cluster
apiVersion: batch/v1
kind: CronJob
metadata:
  name: acts-nightly
spec:
  schedule: 0 1 * * * # the UTC date names the night's folder
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: acts-nightly
          restartPolicy: Never
          containers:
            - name: create
              image: rancher/kubectl:v1.33.1
              args: [create, --filename, /manifests/rayjob.yaml]
              volumeMounts:
                - {name: manifests, mountPath: /manifests, readOnly: true}
          volumes:
            - name: manifests
              configMap: {name: acts-rayjob}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: acts-nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: acts-nightly
rules:
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: acts-nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: acts-nightly}
subjects:
  - {kind: ServiceAccount, name: acts-nightly}
