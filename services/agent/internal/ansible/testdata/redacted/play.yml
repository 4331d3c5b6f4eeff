- name: Play with {{ phrase }}
  hosts: all
  gather_facts: false
  vars_files: [vault.yml]
  vars:
    token: "{{ lookup('env', 'TOKEN') }}"
  tasks:
    - name: Print
      debug: {msg: ["{{ token }}", "{{ token | b64encode }}"]}
      changed_when: true
    - name: Pass {{ phrase }} on
      set_stats: {data: {kept: ["{{ phrase }}"]}}
    - name: Confirm {{ phrase }}
      pause: {prompt: "Sure?"}
    - name: After
      debug: {}
