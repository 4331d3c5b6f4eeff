- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.debug:
        msg: "{{ ansible_play_hosts | join(' ') }}"
      run_once: true
