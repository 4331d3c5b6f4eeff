kind: JobTemplate
name: hello
command: [sh, -c, 'echo "Hello from job $OUTLAST_JOB_ID."']
