- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.set_stats:
        data:
          installed: "{{ image }} on {{ inventory_hostname }}, for {{ traffic }}% of visitors"
