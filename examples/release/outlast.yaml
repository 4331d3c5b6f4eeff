# A release in five steps. Its hosts are this machine, and it writes only to the job's own copy of
# the project, so it is safe to run anywhere.

kind: Project
name: site
path: ./site
---
kind: Inventory
name: lab
content: |
  [web]
  web1 port=8081
  web2 port=8082
  web3 port=8083

  [web:vars]
  ansible_connection=local
  ansible_python_interpreter={{ ansible_playbook_python }}
---
kind: JobTemplate
name: preflight
command: [sh, -c, 'echo "Checking the release..."; sleep 0.5; echo "Ready to ship."']
---
kind: JobTemplate
name: deploy
project: site
inventory: lab
playbook: deploy.yml
ask_variables_on_launch: true
ask_limit_on_launch: true
ask_job_type_on_launch: true
---
kind: JobTemplate
name: migrate
project: site
command: [sh, migrate.sh]
---
kind: JobTemplate
name: rollback
command: [echo, Going back to the last release.]
---
kind: JobTemplate
name: announce
command: [echo, The release is live.]
---
kind: WorkflowTemplate
name: release
ask_variables_on_launch: true
nodes:
  - {id: check, template: preflight, success_nodes: [web, db]}
  - {id: web, template: deploy, success_nodes: [announce], failure_nodes: [rollback]}
  - {id: db, template: migrate, success_nodes: [announce], failure_nodes: [rollback]}
  - {id: rollback, template: rollback}
  - {id: announce, template: announce, all_parents_must_converge: true}
