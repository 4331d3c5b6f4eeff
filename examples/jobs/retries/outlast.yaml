kind: JobTemplate
name: download
retries: 3                        # up to four attempts
retry_delay: 1s                   # then 2 s, then 4 s
env: {TRIES: FILE}
command:
  - sh
  - -c
  - |
    echo try >> "$TRIES"
    if [ "$(wc -l < "$TRIES")" -lt 3 ]; then echo "The mirror is busy."; exit 1; fi
    echo "Downloaded."
