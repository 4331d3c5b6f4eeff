package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/suggest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/strategy"
)

// checkStrategies also puts each name in its stored form.
func (d *draft) checkStrategies(chain []*outlastv1.Strategy) {
	if !d.checkCount("strategies", len(chain)) {
		return
	}
	var names []string
	for i, link := range chain {
		at := fmt.Sprintf("strategies[%d].", i)
		link.Name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(link.Name)), "_", "-")
		switch s, known := strategy.Named(link.Name); {
		case !known:
			d.fail(at+"name", "there is no strategy %.80q; %s", link.Name,
				suggest.Or("use one of "+strings.Join(strategy.Names(), ", "), link.Name, slices.Values(strategy.Names())))
		case s.Limits != nil && link.Limit == 0:
			d.fail(at+"limit", "missing; give the most that one node may have, as in {name: %s, limit: 2}", link.Name)
		case s.Limits == nil && link.Limit != 0:
			d.fail(at+"limit", "%s only orders the nodes; remove it, or add a strategy such as limit-active-tasks", link.Name)
		}
		names = append(names, link.Name)
	}
	d.checkRepeats("strategies", names)
}
