package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/outlast-run/outlast/internal/credential"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// gist says in a few words what a definition holds.
func gist(definition *outlastv1.Definition) string {
	switch spec := definition.Spec.(type) {
	case *outlastv1.Definition_Project:
		if project := spec.Project; project.ScmUrl != "" {
			return strings.TrimSpace(project.ScmUrl + " " + project.ScmBranch)
		}
		return strings.TrimSpace("uploaded " + spec.Project.Path)
	case *outlastv1.Definition_Inventory:
		return inventoryGist(spec.Inventory)
	case *outlastv1.Definition_OrganizationSettings:
		return organizationGist(spec.OrganizationSettings)
	case *outlastv1.Definition_Lock:
		return english.Plural(max(1, int(spec.Lock.Count)), "holder", "") + " at a time"
	case *outlastv1.Definition_InstanceGroup:
		return groupGist(spec.InstanceGroup)
	case *outlastv1.Definition_Installation:
		return installationGist(spec.Installation)
	case *outlastv1.Definition_JobTemplate:
		if template := spec.JobTemplate; template.Playbook != "" {
			return template.Playbook + " in " + template.Project
		}
		return commandLine(spec.JobTemplate.Command)
	case *outlastv1.Definition_WorkflowTemplate:
		return english.Plural(len(spec.WorkflowTemplate.Nodes), "node", "")
	case *outlastv1.Definition_Credential:
		return phrases(spec.Credential.CredentialType, labelled("user", spec.Credential.Inputs["username"].GetValue()))
	case *outlastv1.Definition_CredentialType:
		var ids []string
		for _, field := range spec.CredentialType.GetInputs().GetFields() {
			ids = append(ids, field.Id)
		}
		return phrases(wordIf(credential.IsBuiltIn(definition), "built in"), phrases(ids...))
	case *outlastv1.Definition_Schedule:
		return scheduleGist(spec.Schedule)
	case *outlastv1.Definition_NotificationTemplate:
		to := spec.NotificationTemplate.GetNotificationConfiguration().GetRecipients()
		return strings.TrimSpace(spec.NotificationTemplate.NotificationType.String() + " " + labelled("to", to...))
	case *outlastv1.Definition_User:
		user := spec.User
		return phrases(wordIf(user.Disabled, "disabled"), wordIf(user.IsSuperuser, "superuser"), wordIf(user.IsSystemAuditor, "auditor"),
			strings.TrimSpace(user.FirstName+" "+user.LastName), user.Email)
	case *outlastv1.Definition_ServiceAccount:
		return wordIf(spec.ServiceAccount.Disabled, "disabled")
	case *outlastv1.Definition_Team:
		return phrases(phrases(spec.Team.Users...), phrases(spec.Team.ServiceAccounts...), labelled("OIDC", spec.Team.OidcGroups...))
	case *outlastv1.Definition_RoleAssignment:
		return roleGist(spec.RoleAssignment)
	}
	return ""
}

// phrases joins those that are not empty.
func phrases(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), ", ")
}

// labelled is empty if all the parts are.
func labelled(label string, parts ...string) string {
	return wordIf(phrases(parts...) != "", label+" "+phrases(parts...))
}

func wordIf(holds bool, word string) string {
	if holds {
		return word
	}
	return ""
}

func installationGist(installation *outlastv1.Installation) string {
	return phrases(phrases(chainGist(installation.Strategies)...), labelled("keeps jobs for", installation.Retention),
		labelled("login at", installation.GetLogin().GetOidc().GetIssuer()))
}

// recurrence finds the rules among the lines of an rrule.
var recurrence = regexp.MustCompile(`(?i)\bRRULE:(\S+)`)

func scheduleGist(schedule *outlastv1.Schedule) string {
	times := []string{strings.TrimSpace(schedule.Cron + " " + schedule.Timezone)}
	for _, rule := range recurrence.FindAllStringSubmatch(schedule.Rrule, -1) {
		times = append(times, rule[1])
	}
	return phrases(wordIf(schedule.Enabled != nil && !*schedule.Enabled, "disabled"), schedule.Template,
		labelled("update of", schedule.UpdateProject, schedule.UpdateInventory), phrases(times...))
}

func roleGist(given *outlastv1.RoleAssignment) string {
	on := slices.Concat(given.JobTemplates, given.WorkflowTemplates, given.Credentials, given.Inventories, given.InstanceGroups)
	return fmt.Sprintf("%s on %s for %s", given.Role, cmp.Or(phrases(on...), "everything"), phrases(slices.Concat(given.Teams, given.Users, given.ServiceAccounts)...))
}

func chainGist(chain []*outlastv1.Strategy) (links []string) {
	for _, link := range chain {
		links = append(links, strings.TrimSuffix(fmt.Sprint(link.Name, " ", link.Limit), " 0"))
	}
	return links
}

func inventoryGist(inventory *outlastv1.Inventory) string {
	var parts []string
	switch {
	case len(inventory.InputInventories) > 0:
		parts = append(parts, "constructed from "+strings.Join(inventory.InputInventories, ", "))
	case inventory.Project != "":
		parts = append(parts, inventory.Path+" in "+inventory.Project)
	case inventory.Content != "":
		parts = append(parts, "inline")
	case inventory.Archive != "":
		parts = append(parts, strings.TrimSpace("uploaded "+inventory.Path))
	}
	var sources []string
	for _, source := range inventory.Sources {
		sources = append(sources, source.Name)
	}
	if len(sources) > 0 {
		parts = append(parts, english.PluralWord(len(sources), "source", "")+" "+strings.Join(sources, ", "))
	}
	return strings.Join(parts, " and ")
}

func groupGist(group *outlastv1.InstanceGroup) string {
	var parts []string
	if group.IsContainerGroup {
		parts = append(parts, "pods in "+group.Namespace)
	}
	if group.Image != "" {
		parts = append(parts, "image: "+group.Image)
	}
	parts = append(parts, fmt.Sprintf("jobs: %s, forks: %s", limit(group.MaxConcurrentJobs), limit(group.MaxForks)))
	return strings.Join(append(parts, chainGist(group.Strategies)...), ", ")
}

func organizationGist(organization *outlastv1.Organization) string {
	var parts []string
	if organization.Weight != 0 {
		parts = append(parts, fmt.Sprint("weight ", organization.Weight))
	}
	if len(organization.InstanceGroups) > 0 {
		parts = append(parts, "runs in "+strings.Join(organization.InstanceGroups, " or "))
	}
	return strings.Join(parts, ", ")
}

// commandLine shows, on one line, where each argument begins and ends. It is not for a shell.
func commandLine(command []string) string {
	shown := make([]string, len(command))
	for i, argument := range command {
		words := strings.Fields(argument)
		if shown[i] = strings.Join(words, " "); len(words) != 1 {
			shown[i] = "'" + shown[i] + "'"
		}
	}
	return strings.Join(shown, " ")
}

func limit(most int32) string {
	if most == 0 {
		return "no limit"
	}
	return fmt.Sprint("at most ", most)
}
