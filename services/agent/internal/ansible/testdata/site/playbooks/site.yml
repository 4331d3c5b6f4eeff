- hosts: web
  gather_facts: false
  roles: [web]

- hosts: db
  gather_facts: false
  tasks:
    - include_vars: secrets.yml
    - name: Run a script of the project
      command: ../scripts/version.sh
      register: version
    - set_stats:
        data:
          version: "{{ version.stdout | acme.tools.shout }}"
          password_length: "{{ db_password | length | string }} letters"
