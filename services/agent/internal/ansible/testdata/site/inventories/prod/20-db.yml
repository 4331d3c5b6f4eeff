db:
  hosts:
    db1:
