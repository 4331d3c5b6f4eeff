#!/bin/sh
# An inventory script that records its runs as job.sh does, and fails about one in three.
mark() { echo "$1 $2 $$ $OUTLAST_JOB_ID none hosts $CHAOS_NODE" >>"$CHAOS_MARKS"; }

mark start 1
sleep 0.3
code=$((OUTLAST_JOB_ID % 3 == 0))
cat <<END
{"all": {"hosts": ["localhost"]}, "_meta": {"hostvars": {"localhost": {"listed_by": $OUTLAST_JOB_ID,
  "ansible_connection": "local", "ansible_pipelining": true, "ansible_python_interpreter": "auto_silent"}}}}
END
mark end $code
exit $code
