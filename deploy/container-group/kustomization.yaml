# The agent of a container group. Its user gives the Secret outlast-agent, and the image outlast.
resources: [agent.yaml, rbac.yaml]
components: [../components/restricted]
configurations: [image-in-env.yaml]
