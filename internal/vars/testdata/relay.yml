# Passes values on in the ways that make Ansible look at them again, then dumps them.
- hosts: localhost
  gather_facts: false
  vars:
    relayed: "{{ text }}"
  tasks:
    - ansible.builtin.set_fact:
        once_text: "<{{ relayed }}>"
        once_nested: "{{ nested }}"
        once_joined: "{{ left }}{{ right }}"
        once_decoded: "{{ encoded | b64decode }}"
        once_items: "{{ keyed | dict2items }}"
    - ansible.builtin.set_fact:
        once_key: "{{ item }}"
      loop: "{{ keyed.keys() | list }}"
    - ansible.builtin.set_fact:
        v_text: "{{ once_text }}"
        v_nested: "{{ once_nested.list[0].deep }}"
        v_joined: "{{ once_joined }}"
        v_decoded: "{{ once_decoded }}"
        v_item: "{{ once_items[0].key }}"
        v_key: "{{ once_key }}"

- ansible.builtin.import_playbook: dump.yml
