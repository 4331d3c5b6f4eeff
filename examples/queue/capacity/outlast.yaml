kind: InstanceGroup
name: tiny
reserve_after: 1s                 # for so long, smaller jobs may overtake; 30 s if unset
---
kind: JobTemplate
name: small
command: [sleep, 600]             # a command takes 1 unit; a playbook, one more than its forks or hosts
instance_groups: [tiny]
allow_simultaneous: true
---
kind: JobTemplate
name: large
command: [echo, At last.]
instance_groups: [tiny]
impact: 4
