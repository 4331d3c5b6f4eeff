kind: Lock
name: database
---
kind: Lock
name: licence
count: 2
---
kind: JobTemplate
name: render
command: [sleep, 600]
locks: [licence]
allow_simultaneous: true
---
kind: JobTemplate
name: export
command: [echo, Exported.]
locks: [database, licence]
---
kind: JobTemplate
name: vacuum
command: [echo, Vacuumed.]
locks: [database]
---
kind: WorkflowTemplate
name: maintenance
locks: [database]                 # held from its first node to its last
nodes:
  - {id: gate, approval: {}, success_nodes: [vacuum]}
  - {id: vacuum, template: vacuum}
