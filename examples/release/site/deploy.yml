- name: Deploy the site
  hosts: web
  gather_facts: false
  vars:
    version: "1.4.2"
    page: "{{ playbook_dir }}/{{ inventory_hostname }}.html"
  tasks:
    - name: Check the version
      ansible.builtin.assert:
        that: version is match('[0-9.]+$')
        fail_msg: "{{ version }} is no version number"
        quiet: true

    - name: Write the home page
      ansible.builtin.template:
        src: index.html.j2
        dest: "{{ page }}"
        mode: "0644"

    - name: See that it shows the new version
      ansible.builtin.command:
        argv: [grep, -F, "{{ version }}", "{{ page }}"]
      changed_when: false
