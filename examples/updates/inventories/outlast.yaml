kind: Project
name: fleet
path: ./fleet
---
kind: Inventory
name: everything
sources:
  - {name: file, source_project: fleet, source_path: racks.ini}
  - {name: plugin, source_project: fleet, source_path: generator.yml}
  - name: script
    source_project: fleet
    source_path: cloud.sh
    env: {REGION: eu}
    update_on_launch: true
    update_cache_timeout: 1h      # without it, every launch runs the script
---
kind: Inventory
name: production
input_inventories: [everything]
source_vars:
  groups: {live: "stage | default('') == 'prod'"}
limit: live
---
kind: Inventory
name: stuck
sources:
  - {name: script, source_project: fleet, source_path: cloud.sh, env: {DELAY: 600}}
