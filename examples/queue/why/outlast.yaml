kind: JobTemplate
name: backup
command: [sleep, 600]
---
kind: JobTemplate
name: tidy
command: [echo, Tidied.]
