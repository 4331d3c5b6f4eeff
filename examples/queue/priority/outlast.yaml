kind: JobTemplate
name: patch
command: [echo, Patched.]
allow_simultaneous: true
ask_priority_on_launch: true
