# All that the agent of a container group may do. Apply it in the namespace of the jobs' pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outlast-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outlast-agent
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  # Each pod's token. The agent asks only for its own, but RBAC cannot hold it to that.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, list, watch, delete]
  # To say why a pod did not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outlast-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outlast-agent}
subjects:
  - {kind: ServiceAccount, name: outlast-agent}
