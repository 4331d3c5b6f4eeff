- hosts: localhost
  gather_facts: false
  tasks:
    - ansible.builtin.template:
        src: dump.j2
        dest: "{{ out }}"
        mode: "0600"
