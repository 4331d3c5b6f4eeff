labels: {zone: eu}
start: 'job.impact <= node.attributes.Slots'
hooks:
  - name: health
    command: [sh, health.sh]
    period: 5m
