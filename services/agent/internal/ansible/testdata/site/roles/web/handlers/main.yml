- name: Show the settings
  debug:
    msg: "{{ greeted.said }} {{ lookup('template', 'site.conf.j2') | trim }}"
