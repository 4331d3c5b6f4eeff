kind: Project
name: prices
scm_url: REPO
---
kind: Inventory
name: tills
sources:
  - {name: list, source_project: prices, source_path: tills.ini}
---
kind: JobTemplate
name: publish
project: prices
command: [cat, price]
---
kind: WorkflowTemplate
name: new-prices
nodes:
  - {id: fetch, update_project: prices, success_nodes: [hosts]}
  - {id: hosts, update_inventory: tills, success_nodes: [gate]}
  - {id: gate, approval: {description: "Publish these prices?", timeout: 1h}, success_nodes: [publish]}
  - {id: publish, template: publish}
---
kind: WorkflowTemplate
name: last-call
nodes:
  - {id: gate, approval: {timeout: 1s}}
---
kind: WorkflowTemplate
name: season
nodes:
  - {id: prices, template: new-prices}
