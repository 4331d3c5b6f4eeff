- hosts: localhost
  gather_facts: false
  roles:
    - role: greeter
      greeting: "{{ lookup('file', 'texts/greeting') | example.tools.shout }}"
