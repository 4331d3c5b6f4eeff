kind: Project
name: upgrade
path: ./site
---
kind: Inventory
name: caches
content: |
  cache[1:3] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: upgrade
project: upgrade
inventory: caches
playbook: upgrade.yml
ask_variables_on_launch: true
