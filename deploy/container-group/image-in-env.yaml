# Makes `images` also change OUTLAST_AGENT_IMAGE, so that pods run the agent's own version.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
