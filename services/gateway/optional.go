package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// optional are the services that an installation is ready without.
var optional = []cluster.Service{cluster.Triggers, cluster.Notifier}

// needs tells which definitions need an optional service.
type needs struct {
	journal     *journal.Journal
	definitions *definition.Store

	mu sync.Mutex
	// takesWebhooks spares a scrape from decoding the templates that have not changed.
	takesWebhooks map[*storev1.Definition]bool
}

// of describes them, in order. It passes over a template that cannot be read now.
func (n *needs) of(ctx context.Context, service cluster.Service) (described []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	takesWebhooks := map[*storev1.Definition]bool{}
	for ref, stored := range record.Definitions.All(n.journal) {
		var needed cluster.Service
		switch ref.Kind {
		case outlastv1.DefinitionKind_notification_template:
			needed = cluster.Notifier
		case outlastv1.DefinitionKind_schedule:
			needed = cluster.Triggers
		case outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template:
			takes, known := n.takesWebhooks[stored]
			if !known {
				def, err := n.definitions.Decode(ctx, stored.Body)
				if err != nil {
					continue
				}
				takes = def.GetJobTemplate().GetWebhookService() != 0 || def.GetWorkflowTemplate().GetWebhookService() != 0
			}
			if takesWebhooks[stored] = takes; takes {
				needed = cluster.Triggers
			}
		}
		if needed == service {
			described = append(described, definition.Describe(ref))
		}
	}
	n.takesWebhooks = takesWebhooks
	slices.Sort(described)
	return described
}
