# The installation, and one more replica of one manager at another version. See docs/deploying.md.
resources: [../production, replica]
