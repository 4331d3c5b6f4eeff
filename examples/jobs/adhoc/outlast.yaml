kind: Inventory
name: kiosks
content: |
  kiosk[1:2] ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}"
