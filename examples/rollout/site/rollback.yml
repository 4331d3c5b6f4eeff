- hosts: "{{ behind }}"
  gather_facts: false
  tasks:
    - name: Put the previous version back, where the release was installed
      raw: cd {{ root | quote }} && if grep -qxF {{ version | quote }} version; then mv previous version; fi
