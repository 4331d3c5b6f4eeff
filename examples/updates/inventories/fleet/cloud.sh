#!/bin/sh
# Stands for a question to a cloud's API.
sleep "${DELAY:-0}"
cat <<JSON
{"cloud": {"hosts": ["vm-$REGION"], "vars": {"stage": "prod"}}, "_meta": {"hostvars": {}}}
JSON
