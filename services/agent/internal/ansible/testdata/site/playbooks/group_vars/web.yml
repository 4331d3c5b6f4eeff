# This beats the inventory's group_vars, and would not if the inventory were flattened.
region: from-the-playbook
