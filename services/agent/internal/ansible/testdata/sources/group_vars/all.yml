v_playbook: playbook
