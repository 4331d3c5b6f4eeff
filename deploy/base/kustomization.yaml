# A whole installation, but for its Secrets and images, which an overlay gives. See docs/deploying.md.
resources: [namespaces.yaml, network.yaml, stores, services, agent]
patches:
  - target: {kind: Role|RoleBinding, name: outlast-agent}
    patch: |
      - {op: replace, path: /metadata/namespace, value: outlast-jobs}
  - target: {kind: RoleBinding, name: outlast-agent}
    patch: |
      - {op: add, path: /subjects/0/namespace, value: outlast}
