plugin: ansible.builtin.generator
hosts:
  name: "builder-{{ system }}"
  parents: [{name: builders}]
layers:
  system: [bsd, linux]
