v_level: group_vars/all
