# outlast apply -f examples/hello.yaml
# outlast launch hello --follow
kind: JobTemplate
name: hello
command: [sh, -c, 'echo "Hello from job $OUTLAST_JOB_ID."']
