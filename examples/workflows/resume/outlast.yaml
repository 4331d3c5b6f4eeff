kind: Project
name: rollout
scm_url: REPO
---
kind: Inventory
name: edges
content: |
  edge[1:3] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: package
command: [sh, -c, 'echo "{\"package\": \"app-7.tar\"}" > "$OUTLAST_ARTIFACTS_FILE"']
---
kind: JobTemplate
name: roll
project: rollout
inventory: edges
playbook: roll.yml
---
kind: WorkflowTemplate
name: rollout
nodes:
  - {id: package, template: package, success_nodes: [roll]}
  - {id: roll, template: roll, retries: 1, retry_delay: 0}
