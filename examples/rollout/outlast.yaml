kind: Project
name: site
path: ./site
---
kind: Inventory
name: web
content: |
  [web]
  web[01:10]

  [web:vars]
  ansible_connection=local
  root=LAB/{{ inventory_hostname }}
---
{kind: JobTemplate, name: check, playbook: check.yml, project: site, inventory: web}
---
{kind: JobTemplate, name: roll, playbook: roll.yml, project: site, inventory: web}
---
{kind: JobTemplate, name: rollback, playbook: rollback.yml, project: site, inventory: web}
---
kind: WorkflowTemplate
name: rollout
extra_vars: {version: v2}
nodes:
  - {id: check, template: check, success_nodes: [gate]}
  - id: gate
    when: has(artifacts.behind)
    approval: {timeout: 8h, description: "Roll the release over web?"}
    success_nodes: [roll]
  - {id: roll, template: roll, failure_nodes: [rollback], fails_workflow: true}
  - {id: rollback, template: rollback}
---
{kind: Schedule, name: nightly, template: rollout, cron: "30 1 * * *"}
