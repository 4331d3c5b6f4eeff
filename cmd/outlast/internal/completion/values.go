package completion

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var (
	files   = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs|cobra.ShellCompDirectiveNoFileComp)

	inventories = definitions(outlastv1.DefinitionKind_inventory)
	groups      = definitions(outlastv1.DefinitionKind_instance_group)
	schedules   = definitions(outlastv1.DefinitionKind_schedule)
	targets     = definitions(outlastv1.DefinitionKind_notification_template)

	recentJobs = jobs(0)
	liveJobs   = jobs(0, outlastv1.JobStatus_pending, outlastv1.JobStatus_waiting, outlastv1.JobStatus_running)
	endedJobs  = jobs(0, outlastv1.JobStatus_successful, outlastv1.JobStatus_failed, outlastv1.JobStatus_error, outlastv1.JobStatus_canceled)
	approvals  = jobs(outlastv1.JobKind_workflow_approval, outlastv1.JobStatus_pending)
)

// argumentValues has what completes each argument of a command, in order.
var argumentValues = map[string][]cobra.CompletionFunc{
	"get":    {kinds("all"), namesOfKind},
	"delete": {kinds(), namesOfKind},

	"launch":           {templates},
	"adhoc":            {inventories},
	"update inventory": {inventories},
	"update project":   {definitions(outlastv1.DefinitionKind_project)},

	"job": {recentJobs}, "logs": {recentJobs}, "wait": {recentJobs},
	"why": {liveJobs}, "cancel": {liveJobs},
	"hosts": {endedJobs}, "relaunch": {endedJobs},
	"approve": {approvals}, "deny": {approvals},

	"schedule show": {schedules}, "schedule disable": {schedules}, "schedule enable": {schedules},
	"notification test": {targets},

	"node show": {nodes}, "node drain": {nodes}, "node resume": {nodes}, "node reconfig": {nodes}, "node revoke": {nodes}, "node forget": {nodes},
	"service weigh": {replicas}, "service promote": {replicas},

	"token revoke": {tokens}, "join-token revoke": {joinTokens},
	"oidc-user disable": {oidcUsers}, "oidc-user enable": {oidcUsers}, "oidc-user delete": {oidcUsers},

	"backup": {files}, "restore": {files}, "import awx": {files}, "key new": {files},
	"secrets": {folders},
}

// flagValues has the flags that mean the same to every command.
var flagValues = map[string]cobra.CompletionFunc{
	"extra-vars":     variableFiles,
	"organization":   organizations,
	"template":       templates,
	"inventory":      inventories,
	"credential":     definitions(outlastv1.DefinitionKind_credential),
	"group":          groups,
	"instance-group": groups,
	"to":             targets,
	"job":            recentJobs,
}

func words(all ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return starting(typed, all), cobra.ShellCompDirectiveNoFileComp
	}
}

func starting(typed string, all []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool { return !strings.HasPrefix(word, typed) })
}

// kinds has a manifest's spelling too, for whoever starts with a capital.
func kinds(also ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		all := slices.Clone(also)
		for i, values := 1, outlastv1.DefinitionKind(0).Descriptor().Values(); i < values.Len(); i++ {
			kind := outlastv1.DefinitionKind(values.Get(i).Number())
			if all = append(all, strings.ReplaceAll(kind.String(), "_", "-")); typed != "" {
				all = append(all, manifest.KindName(kind))
			}
		}
		return starting(typed, all), cobra.ShellCompDirectiveNoFileComp
	}
}

// variableFiles completes the @FILE of -e, which a shell does not know for a path.
func variableFiles(_ *cobra.Command, _ []string, typed string) (found []string, directive cobra.ShellCompDirective) {
	directive = cobra.ShellCompDirectiveNoFileComp
	path, isFile := strings.CutPrefix(typed, "@")
	if !isFile {
		return nil, directive
	}
	dir, start := filepath.Split(path)
	entries, _ := os.ReadDir(filepath.Clean(dir))
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, start) || start == "" && name[0] == '.' || !isInert(name) {
			continue
		}
		if info, err := os.Stat(dir + name); err == nil && info.IsDir() {
			name, directive = name+"/", directive|cobra.ShellCompDirectiveNoSpace
		}
		found = append(found, "@"+dir+name)
	}
	return found, directive
}
