package strategy

// volumes counts the private copies of projects.
var volumes = newTally("volumes", func(job Job) bool { return job.Project != "" })

func init() { register("limit-active-volumes", Strategy{Limits: volumes}) }
