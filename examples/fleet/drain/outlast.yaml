kind: JobTemplate
name: long
command: [sleep, 600]
---
kind: JobTemplate
name: next
command: [echo, Done.]
