# Any one service. Its user adds a name suffix, and the label app.kubernetes.io/component, which says what to run.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [service.yaml]
components: [../restricted]
