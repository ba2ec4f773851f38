apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cache.yaml, nightly.yaml]
configMapGenerator:
  - {name: acts-rayjob, files: [rayjob.yaml]}
