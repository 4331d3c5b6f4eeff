kind: Project
name: motd
path: ./site
---
kind: Inventory
name: staging
content: |
  test1 ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: Inventory
name: offices
content: |
  office[1:3] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
---
kind: JobTemplate
name: motd
project: motd
inventory: staging
playbook: motd.yml
extra_vars: {message: Welcome}
labels: [routine]
become_enabled: false             # true gives --become
ask_variables_on_launch: true
ask_inventory_on_launch: true
ask_limit_on_launch: true
ask_tags_on_launch: true
ask_skip_tags_on_launch: true
ask_job_type_on_launch: true
ask_diff_mode_on_launch: true
ask_verbosity_on_launch: true
ask_forks_on_launch: true
ask_labels_on_launch: true
