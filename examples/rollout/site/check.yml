# These playbooks use `raw`, which starts no Python, so that ten hosts on one machine are quick.
- hosts: web
  gather_facts: false
  tasks:
    - name: Read the version
      raw: cat {{ root | quote }}/version
      register: current
      changed_when: false
    - name: List the hosts that are behind
      set_stats:
        data: {behind: ["{{ inventory_hostname }}"]}
      when: current.stdout | trim != version
