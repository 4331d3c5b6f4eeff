kind: Credential
name: deploy
organization: gitops
credential_type: Machine
inputs:
  username: deploy
  password: {env: DEPLOY_PASSWORD}
---
kind: JobTemplate
name: report
organization: gitops
command: [echo, All is well.]
timeout: 60
---
kind: Lock
name: database
organization: gitops
