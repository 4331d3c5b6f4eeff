# Builds the images, and applies the production overlay with them. See docs/deploying.md.
apiVersion: skaffold/v4beta11
kind: Config
metadata:
  name: outlast
build:
  artifacts:
    # These are the names in the overlay.
    - image: registry.example/outlast
      docker: {target: services}
    - image: registry.example/outlast-agent
      docker: {target: agent}
  local: {useBuildkit: true}
manifests:
  kustomize:
    paths: [deploy/overlays/production]
deploy:
  kubectl: {}
# The agent names the image for its pods in a variable.
resourceSelector:
  allow:
    - groupKind: Deployment.apps
      image: [".*", .spec.template.spec.containers.env.value]
      labels: [".*"]
