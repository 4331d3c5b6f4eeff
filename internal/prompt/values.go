package prompt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// maxPattern bounds a limit or a list of tags. Linux takes no longer argument than 128 KiB.
	maxPattern   = 64 << 10
	maxName      = 512
	maxNames     = 100
	maxVerbosity = 5
	maxForks     = 1_000_000
	maxSlices    = 1000
)

// Problem is a value that no template can take.
type Problem struct {
	Field string
	// Text gives the cause and the remedy.
	Text string
}

// Problems checks each value by itself.
func Problems(p *storev1.Prompts) (problems []Problem) {
	add := func(bad bool, field, format string, args ...any) {
		if bad {
			problems = append(problems, Problem{field, fmt.Sprintf(format, args...)})
		}
	}
	text := func(field, value string, most int, remedy string) {
		add(len(value) > most, field, "takes %d bytes, and the limit is %d; %s", len(value), most, remedy)
		add(strings.ContainsRune(value, 0), field, "holds a NUL character; remove it")
	}
	number := func(field string, value, most int32) {
		add(value < 0 || value > most, field, "is %d; give 0 to %d", value, most)
	}
	names := func(field string, values []string) {
		add(len(values) > maxNames, field, "has %d entries; give at most %d", len(values), maxNames)
		add(slices.ContainsFunc(values, func(name string) bool { return strings.TrimSpace(name) == "" || len(name) > maxName }),
			field, "has an entry that is empty or over %d bytes; correct it", maxName)
		add(slices.ContainsFunc(values, func(name string) bool { return strings.ContainsRune(name, 0) }),
			field, "has an entry with a NUL character; remove that")
	}
	text("limit", p.GetLimit(), maxPattern, "name a group in place of its hosts")
	text("job_tags", p.GetJobTags(), maxPattern, "give fewer")
	text("skip_tags", p.GetSkipTags(), maxPattern, "give fewer")
	text("scm_branch", p.GetScmBranch(), maxName, "name a branch, tag or commit")
	add(strings.HasPrefix(p.GetScmBranch(), "-"), "scm_branch", "starts with -, which git would take as an option; give a branch, tag or commit")
	add(strings.HasPrefix(p.GetScmBranch(), "+") || strings.ContainsAny(p.GetScmBranch(), ":*^"),
		"scm_branch", "has one of : * ^ or starts with +, as only a refspec may; give a branch, tag or commit")
	text("inventory", p.GetInventory(), maxName, "name an inventory")
	add(p != nil && p.Inventory != nil && *p.Inventory == "", "inventory", "is empty; name one, or leave it out")
	_, known := outlastv1.JobType_name[int32(p.GetJobType())]
	add(!known, "job_type", "%d is unknown; give run or check", p.GetJobType())
	number("verbosity", p.GetVerbosity(), maxVerbosity)
	number("forks", p.GetForks(), maxForks)
	number("job_slice_count", p.GetJobSliceCount(), maxSlices)
	add(p.GetTimeout() < 0, "timeout", "is negative; give a number of seconds, or 0 for no limit")
	names("labels", p.GetLabels())
	names("instance_groups", p.GetInstanceGroups())
	names("credentials", p.GetCredentials())
	return problems
}

// LiftsLimit reports whether a limit is given that names nothing, and so would reach every host: one
// that is only separators, or an empty one over a template's own.
func LiftsLimit(p *storev1.Prompts, own string) bool {
	return p != nil && p.Limit != nil && NamesNoHost(*p.Limit) && *p.Limit+own != ""
}

// NamesNoHost reports whether a limit holds no pattern, which Ansible takes for no limit at all.
func NamesNoHost(limit string) bool {
	// Ansible drops a bracket that has no partner, and Python has four more spaces than Go.
	return strings.TrimFunc(limit, func(r rune) bool { return strings.ContainsRune(",:[]\x1c\x1d\x1e\x1f", r) || unicode.IsSpace(r) }) == ""
}

// fileInLimit matches an @ wherever Ansible might start a pattern.
var fileInLimit = regexp.MustCompile(`(^|[^\pL\pN._-])@`)

// ReadsFile reports whether a limit names a file of patterns. Ansible prints each line that matches no
// host, so whoever may give such a limit can read any file that the job can.
func ReadsFile(limit string) bool { return fileInLimit.MatchString(limit) }
