#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"word": {"required": True}})
module.exit_json(changed=True, said=module.params["word"] + "!")
