- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - {name: Check, ansible.builtin.fail: {msg: a bug}, when: inventory_hostname == "edge2"}

    - name: Install
      ansible.builtin.debug:
        msg: "{{ package }} on {{ inventory_hostname }}"
