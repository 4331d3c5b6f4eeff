kind: Project
name: scan
path: ./site
---
kind: Inventory
name: sensors
content: |
  sensor[1:5] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: scan
project: scan
inventory: sensors
playbook: scan.yml
job_slice_count: 2
