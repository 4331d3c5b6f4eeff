# For `outlast apply`, not kubectl: the container group that the agent serves.
kind: InstanceGroup
name: pods
namespace: outlast-jobs
image: registry.example/outlast-agent:1
# The namespace admits only restricted pods.
pod_spec_override:
  spec:
    containers:
      - securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
