kind: InstanceGroup
name: dmz
max_concurrent_jobs: 1
max_forks: 10
---
kind: JobTemplate
name: anywhere
command: [echo, Done.]
instance_groups: [dmz, default]   # most wanted first
---
kind: JobTemplate
name: confined
command: [sleep, 600]
instance_groups: [dmz]
prevent_instance_group_fallback: true
allow_simultaneous: true
---
kind: JobTemplate
name: wide
command: [echo, Done.]
instance_groups: [dmz]
impact: 11
