- name: Deploy the site
  hosts: web
  gather_facts: false
  vars:
    version: "1.4.2"
    www: "{{ playbook_dir }}"
  tasks:
    - name: Check the version
      ansible.builtin.assert:
        that: version is match('[0-9.]+$')
        fail_msg: "{{ version }} is no version number"
        quiet: true
      run_once: true

    # The files `draining` and `warming` stand for a load balancer: while one is there, the
    # playbook waits. `outlast demo` uses them to hold it in its middle.
    - name: Wait for visitors to leave
      ansible.builtin.wait_for:
        path: "{{ www }}/draining"
        state: absent
      run_once: true

    - name: Write the home page, host by host
      ansible.builtin.template:
        src: index.html.j2
        dest: "{{ www }}/{{ inventory_hostname }}.html"
        mode: "0644"
      throttle: 1

    - name: Wait for the health check
      ansible.builtin.wait_for:
        path: "{{ www }}/warming"
        state: absent
      run_once: true
