package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	project          = outlastv1.DefinitionKind_project
	inventory        = outlastv1.DefinitionKind_inventory
	instanceGroup    = outlastv1.DefinitionKind_instance_group
	jobTemplate      = outlastv1.DefinitionKind_job_template
	workflowTemplate = outlastv1.DefinitionKind_workflow_template
	organization     = outlastv1.DefinitionKind_organization
	lock             = outlastv1.DefinitionKind_lock
	installation     = outlastv1.DefinitionKind_installation

	credentialKind       = outlastv1.DefinitionKind_credential
	notificationTemplate = outlastv1.DefinitionKind_notification_template
	userKind             = outlastv1.DefinitionKind_user
	serviceAccount       = outlastv1.DefinitionKind_service_account
	team                 = outlastv1.DefinitionKind_team
)

// A Key names a definition.
type Key struct {
	Kind         outlastv1.DefinitionKind
	Organization string
	Name         string
}

func keyOf(kind outlastv1.DefinitionKind, organization, name string) Key {
	return Key(definition.RefTo(kind, organization, name))
}

// String names a definition in a sentence, as a manifest writes its kind.
func (k Key) String() string {
	text := fmt.Sprintf("%s %.80q", manifest.KindName(k.Kind), k.Name)
	if k.Organization != "" && k.Organization != definition.DefaultOrganization {
		text += fmt.Sprintf(" of organization %.80q", k.Organization)
	}
	return text
}

// Compare orders keys by kind, organization and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Organization, other.Organization), cmp.Compare(k.Name, other.Name))
}

// A Catalog outlines every stored definition.
type Catalog map[Key]Outline

// CheckDelete returns an error that names the definitions that need key, if there are any.
func (c Catalog) CheckDelete(key Key) error {
	const shown = 10
	var users []Key
	hidden := false
	for user, outline := range c {
		if uses := slices.Contains(outline.uses, key); uses && outline.hidden {
			hidden = true
		} else if uses {
			users = append(users, user)
		}
	}
	if len(users) == 0 && !hidden {
		return nil
	}
	slices.SortFunc(users, Key.Compare)
	var labels []string
	for _, user := range users[:min(shown, len(users))] {
		labels = append(labels, user.String())
	}
	if len(users) > shown {
		labels = append(labels, fmt.Sprintf("and %d more", len(users)-shown))
	} else if hidden {
		labels = append(labels, unseen)
	}
	return fmt.Errorf("%s is used by %s; change or delete them first", key, strings.Join(labels, ", "))
}

// dependants returns, in order, the definitions that use any of some others, directly or not.
func (c Catalog) dependants(of []Key) []Key {
	if len(of) == 0 {
		return nil
	}
	users := map[Key][]Key{}
	for user, outline := range c {
		for _, used := range outline.uses {
			users[used] = append(users[used], user)
		}
	}
	var found []Key
	seen := map[Key]bool{}
	for queue := slices.Clone(of); len(queue) > 0; queue = queue[1:] {
		for _, user := range users[queue[0]] {
			if !seen[user] {
				seen[user], found, queue = true, append(found, user), append(queue, user)
			}
		}
	}
	slices.SortFunc(found, Key.Compare)
	return found
}
