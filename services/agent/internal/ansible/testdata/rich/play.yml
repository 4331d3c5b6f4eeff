# Most kinds of event, in an order that does not depend on timing.
- name: Everything on one host
  hosts: web1
  gather_facts: false
  roles: [setup]
  handlers:
    - name: Restart
      debug: {msg: restarted}
  tasks:
    - name: Change
      debug: {msg: changing}
      changed_when: true
      notify: Restart
    - name: Skip
      debug:
      when: false
    - name: Loop
      assert: {that: item != 3, quiet: true}
      loop: [1, 2, 3]
      when: item != 2
      ignore_errors: true
    - name: Retry
      debug: {msg: again}
      register: tried
      until: false
      retries: 1
      delay: 0
      ignore_errors: true
    - name: Hide
      debug: {msg: hidden-words}
      no_log: true
    - include_tasks: more.yml
    - name: Diff
      lineinfile: {path: absent.txt, line: new, create: true}
      check_mode: true
      diff: true
    - block:
        - name: Fail
          fail: {msg: rescue me}
      rescue:
        - name: Rescue
          set_stats: {data: {rescued: true}}

- name: Batches
  hosts: web
  serial: 1
  gather_facts: false
  tasks:
    - debug: {var: inventory_hostname}

- hosts: nobody
  gather_facts: false

- name: Trouble
  hosts: lost:web2
  gather_facts: false
  tasks:
    - name: Reach
      ping:
      when: "'lost' in group_names"
    - name: Give up
      fail: {msg: no good}
