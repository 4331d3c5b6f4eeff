kind: JobTemplate
name: train
command: [echo, Trained.]
require: 'node.labels.?gpu.orValue("no") == "yes"'
max_wait: 1h
---
kind: JobTemplate
name: impatient
command: [echo, Never.]
require: 'node.capacity > 1000000'
max_wait: 1s
