kind: WorkflowTemplate
name: canary
nodes:
  - {id: again, template: pipeline}
