kind: InstanceGroup
name: shared
---
kind: Organization
name: research
weight: 1
instance_groups: [shared]
---
kind: Organization
name: billing
weight: 3
instance_groups: [shared]
---
kind: JobTemplate
name: simulate
organization: research
command: [sleep, 600]
allow_simultaneous: true
---
kind: JobTemplate
name: invoice
organization: billing
command: [sleep, 600]
allow_simultaneous: true
