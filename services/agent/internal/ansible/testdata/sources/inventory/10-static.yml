site:
  vars: {v_level: site, v_parent: site, v_playbook: site}
  children:
    web:
      vars: {v_level: web, v_parent: web}
      hosts:
        web2: {v_level: host}
        web1:
          v_template: "{{ inventory_hostname }}!"
          v_unsafe: !unsafe "{{ 1 + 1 }}"
          v_nested: {z: [!unsafe "{{ z }}"], a: "{{ 'a' }}", 3: three}
          v_digits: "0644"
          v_texts: ["yes", "1e3", "", "null", "two\nlines\n", "é\t"]
          v_types: [0644, 1.0, 9007199254740993, yes, null, 2024-02-29]
          v_secret: !vault |
            $ANSIBLE_VAULT;1.1;AES256
            61316232356137633063333238396566316434396339383934383032393434383336353136666436
            6362366532306531316564313330336533343732356333610a326330373566646232646464346639
            39353038336231663765346365323931373763333532636334393764383435636562613561383761
            3733393037313234320a366262353534393232383739663136316364643937643333313230323134
            3563
    empty:
      vars: {v_unused: 1}
early:
  vars: {ansible_group_priority: 5, v_priority: early}
  hosts: {web1: }
late:
  vars: {v_priority: late}
  hosts: {web1: }
