- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.debug:
        msg: "{{ inventory_hostname }} runs {{ ansible_facts.system | default('who knows what') }}"
