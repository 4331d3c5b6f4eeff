kind: Project
name: notes
scm_url: REPO                     # any URL that the nodes can fetch
scm_branch: main
scm_refspec: refs/pull/*/head:refs/remotes/origin/pr/*
scm_update_on_launch: true
scm_update_cache_timeout: 1h      # without it, every launch fetches
allow_override: true
---
kind: JobTemplate
name: show-version
project: notes
command: [cat, version]
ask_scm_branch_on_launch: true
allow_simultaneous: true
---
kind: JobTemplate
name: show-later
project: notes
command: [sh, -c, 'until [ -e "REPO/go" ]; do sleep 0.1; done; cat version']
