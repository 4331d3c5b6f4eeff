- name: In a role
  debug: {msg: from the role}
