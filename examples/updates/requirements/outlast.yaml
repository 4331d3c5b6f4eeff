kind: InstanceGroup
name: fetchers
---
kind: Project
name: shop
scm_url: REPOS/shop
scm_track_submodules: true        # without it, the commit that the project records
instance_groups: [fetchers]       # where its updates run
---
kind: JobTemplate
name: greet
project: shop
playbook: greet.yml
