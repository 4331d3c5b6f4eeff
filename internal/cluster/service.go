// Package cluster tells the replicas of the services about each other: who is there, whose share a
// piece of work is, and who leads.
package cluster

// Service is the name of one of Outlast's services.
type Service string

// The services.
const (
	Gateway           Service = "gateway"
	Catalog           Service = "catalog"
	History           Service = "history"
	DependencyManager Service = "dependency-manager"
	TaskManager       Service = "task-manager"
	WorkflowManager   Service = "workflow-manager"
	Placement         Service = "placement"
	EventIngest       Service = "event-ingest"
	Reaper            Service = "reaper"
	Triggers          Service = "triggers"
	Notifier          Service = "notifier"
)

// HoldsKey tells whether a service seals or opens secrets, and so is given the key file.
func (s Service) HoldsKey() bool {
	return s == Catalog || s == TaskManager || s == Triggers || s == Notifier
}
