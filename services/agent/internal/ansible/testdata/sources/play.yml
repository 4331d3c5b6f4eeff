# Shows all that a playbook sees of its inventory.
- hosts: all
  gather_facts: false
  tasks:
    - name: Variables
      debug:
        var: "{{ item }}"
      loop: [groups, group_names, ansible_port, v_level, v_parent, v_playbook, v_priority, v_host_file,
             v_template, v_unsafe, v_nested, v_digits, v_texts, v_types, v_number, v_list, v_text,
             v_script, v_script_unsafe, v_plugin]
      when: item in ['groups', 'group_names'] + query('varnames', '.')
    - set_stats:
        data:
          order: "{{ ansible_play_hosts_all }}"
          secrets: "{{ v_secret | default('') }} {{ v_locked | default('') }} {{ v_whole | default('') }}"
      when: inventory_hostname in ['web1', 'hidden']
