- name: Greet
  ansible.builtin.debug:
    var: greeting
