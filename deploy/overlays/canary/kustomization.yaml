# The installation, and one more replica of one manager at another version. See docs/upgrading.md.
# To remove it: kubectl -n outlast delete deployment,poddisruptionbudget outlast-canary
resources: [../production, replica]
