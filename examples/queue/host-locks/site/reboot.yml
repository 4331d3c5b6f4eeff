- hosts: all
  gather_facts: false
  tasks:
    - name: Stand for a slow reboot
      ansible.builtin.command: sleep 600
