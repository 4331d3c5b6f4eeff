- hosts: "{{ behind | sort }}" # an artifact of the check
  gather_facts: false
  serial: [1, 3]
  max_fail_percentage: 0
  tasks:
    - name: Install
      raw: cd {{ root | quote }} && if ! grep -qxF {{ version | quote }} version; then cp version previous && echo {{ version | quote }} > version; fi
    - name: Check health
      raw: test ! -e {{ root | quote }}/broken
      changed_when: false
