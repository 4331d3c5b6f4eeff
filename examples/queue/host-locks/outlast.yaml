kind: Project
name: reboot
path: ./site
---
kind: Inventory
name: routers
content: |
  router[1:3] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: reboot
project: reboot
inventory: routers
playbook: reboot.yml
lock_hosts: true
allow_simultaneous: true
ask_limit_on_launch: true
