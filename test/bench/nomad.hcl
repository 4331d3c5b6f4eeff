# One agent as server and client. system_nomad.go fills in the template.
data_dir  = "{{.Dir}}/nomad"
bind_addr = "127.0.0.1"
log_level = "ERROR"

ports {
  http = {{index .Ports 0}}
  rpc  = {{index .Ports 1}}
  serf = {{index .Ports 2}}
}

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

server {
  enabled          = true
  bootstrap_expect = 1
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}

client {
  enabled           = true
  servers           = ["127.0.0.1:{{index .Ports 1}}"]
  network_interface = "lo"

  # It counts no slots, so each task reserves 100 MHz.
  cpu_total_compute = {{.Slots}}00

  # It is spared the removal of finished jobs' folders.
  gc_max_allocs            = 1000000
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100

  # This and all below keep it from calling any other host. An env_ fingerprinter asks a cloud's
  # metadata address; the allowlist also stops those of later versions.
  options {
    "fingerprint.denylist"  = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
    "driver.allowlist"      = "raw_exec"
  }
}

disable_update_check = true

# No setting stops it from trying Consul, so it gets a socket in its own folder that is not there.
consul {
  address          = "unix://no-consul.sock"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}

vault {
  enabled = false
}
