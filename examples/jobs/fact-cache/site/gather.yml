- hosts: all
  gather_subset: ["!all", "!min", platform]
