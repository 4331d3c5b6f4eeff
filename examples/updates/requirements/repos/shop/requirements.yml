roles:
  - {name: greeter, src: "git+file://REPOS/greeter"}
collections:
  - {name: "git+file://REPOS/tools"}
