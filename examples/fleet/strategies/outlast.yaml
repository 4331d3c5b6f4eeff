kind: InstanceGroup
name: pool
strategies:
  - {name: pack}
  - {name: limit-active-tasks, limit: 2}
---
kind: JobTemplate
name: work
command: [sleep, 600]
instance_groups: [pool]
allow_simultaneous: true
