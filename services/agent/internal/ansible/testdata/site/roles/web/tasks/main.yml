- name: Greet
  greet:
    word: "{{ greeting }}"
  register: greeted
  notify: Show the settings
