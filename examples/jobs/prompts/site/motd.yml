- name: Message of the day
  hosts: all
  gather_facts: false
  tasks:
    - name: Write it
      ansible.builtin.copy:
        content: "{{ message }}\n"
        dest: "{{ playbook_dir }}/motd"
        mode: "0644"
      tags: [write]

    - name: Report
      ansible.builtin.debug:
        msg: "{{ inventory_hostname }}: forks {{ ansible_forks }}, verbosity {{ ansible_verbosity }}"
      tags: [report]
