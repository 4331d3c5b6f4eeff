# The agent can read every Secret where it makes pods. So it and its join token stay with the
# services, and the base moves its permissions to the jobs' namespace.
namespace: outlast
resources: [../../container-group]
