kind: JobTemplate
name: pass
command: ["true"]
allow_simultaneous: true
---
kind: JobTemplate
name: fail
command: ["false"]
allow_simultaneous: true
---
kind: WorkflowTemplate
name: mirrors
nodes:
  - {id: east, template: pass, success_nodes: [any, all]}
  - {id: west, template: fail, success_nodes: [any, all], failure_nodes: [alert], always_nodes: [tidy]}
  - {id: any, template: pass}
  - {id: all, template: pass, all_parents_must_converge: true}
  - {id: alert, template: pass}
  - {id: tidy, template: pass}
---
kind: WorkflowTemplate
name: careless
nodes:
  - {id: west, template: fail, success_nodes: [next]}
  - {id: next, template: pass}
