kind: Project
name: pipeline
path: ./site
---
kind: Inventory
name: shops
content: |
  shop[1:2] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: build
command: [sh, -c, 'echo "{\"image\": \"shop:7\", \"migrations\": 0}" > "$OUTLAST_ARTIFACTS_FILE"']
---
kind: JobTemplate
name: apply-migrations
command: [echo, Migrating.]
---
kind: JobTemplate
name: install
project: pipeline
inventory: shops
playbook: install.yml
ask_limit_on_launch: true
ask_variables_on_launch: true
---
kind: WorkflowTemplate
name: canary
nodes:
  - {id: install, template: install, limit: shop1, extra_data: {traffic: 5}}
---
kind: WorkflowTemplate
name: pipeline
nodes:
  - {id: build, template: build, success_nodes: [migrate, canary]}
  - {id: migrate, template: apply-migrations, when: 'artifacts.migrations > 0'}
  - {id: canary, template: canary, when: 'artifacts.image.startsWith("shop:")'}
