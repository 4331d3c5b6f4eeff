kind: Project
name: census
path: ./site
---
kind: Inventory
name: servers
content: |
  server1 ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: gather
project: census
inventory: servers
playbook: gather.yml
use_fact_cache: true
---
kind: JobTemplate
name: report
project: census
inventory: servers
playbook: report.yml
use_fact_cache: true
