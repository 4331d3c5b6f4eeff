- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.command: "{{ job_command }}"
      register: ran
    - ansible.builtin.debug:
        var: ran.stdout_lines
