- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.command: "{{ job_command }}"
      environment:
        CHAOS_LISTED_BY: "{{ listed_by | default('') }}"
      register: ran
    - ansible.builtin.debug:
        var: ran.stdout_lines
