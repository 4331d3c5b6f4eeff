- name: Upgrade host by host
  hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - name: Check for room
      ansible.builtin.assert:
        that: (disks ~ "/" ~ inventory_hostname ~ ".full") is not exists
        fail_msg: the disk is full
        quiet: true
