package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// typed is a command in a page's console block, with what the page says that it prints.
type typed struct {
	line    int
	command string
	shown   []string
}

// commandsOf reads the console blocks of a Markdown page.
func commandsOf(t *testing.T, page string) (commands []typed) {
	inBlock := false
	for i, line := range strings.Split(page, "\n") {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case strings.HasPrefix(line, "```"):
			inBlock = line == "```console"
		case isCommand:
			assert.True(t, inBlock, "line %d is a command outside a console block, so nothing runs it", i+1)
			commands = append(commands, typed{line: i + 1, command: command})
		case inBlock && len(commands) > 0:
			last := &commands[len(commands)-1]
			last.shown = append(last.shown, line)
		}
	}
	return commands
}

var exitStatus = regexp.MustCompile(`\[exit status \d+\]`)

// varying is what differs from run to run, or only fills a line.
var varying = []struct {
	pattern *regexp.Regexp
	standIn string
}{
	{regexp.MustCompile(`\b[0-9a-f]{40}\b`), "REVISION"},
	{regexp.MustCompile(`\b(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d( [A-Z]{3,5}| [+-]\d+)?`), "TIME"},
	{regexp.MustCompile(`\b(\d+(\.\d+)?(h|ms|m|s))+\b|\bnow\b|\d+ (second|minute)s? ago`), "SPAN"},
	{regexp.MustCompile(`\b([Jj]obs?|logs -f|wait|approve|deny) \d+((, | and )\d+)*`), "$1 ID"},
	{regexp.MustCompile(`^\s*\d+  `), "ID "},
	{regexp.MustCompile(`^(  \S+(?: +\S+)?)  +\d+  +(\D)`), "$1 ID $2"}, // a workflow's node, perhaps its template, and its job
	{regexp.MustCompile(` \*{3,}$`), ""},
	{regexp.MustCompile(`\s+`), " "},
}

func steady(lines []string) (kept []string) {
	for _, line := range lines {
		for _, v := range varying {
			line = v.pattern.ReplaceAllString(line, v.standIn)
		}
		if line = strings.TrimSpace(line); line != "" {
			kept = append(kept, line)
		}
	}
	return kept
}

// matches reports whether a command printed what is shown and no more. `...` stands for any text within
// a line, or alone for any lines. Remarks on progress depend on timing, so a page need not show them.
func (c typed) matches(printed string) bool {
	if exitStatus.FindString(printed) != exitStatus.FindString(strings.Join(c.shown, "\n")) {
		return false
	}
	const remarks = `(?:(?:\S+ )?[·○] .*\n)*`
	pattern := `\A` + remarks
	for _, line := range steady(c.shown) {
		if line == "..." {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + `\n` + remarks
		}
	}
	var text strings.Builder
	for _, line := range steady(strings.Split(printed, "\n")) {
		text.WriteString(line + "\n")
	}
	return regexp.MustCompile(pattern + `\z`).MatchString(text.String())
}

func TestExamplesMustShowWhatIsPrinted(t *testing.T) {
	commands := commandsOf(t, "Text\n```console\n$ run\nJob 1 took 2.5s\n...\nhosts: 3, ... done\n```\nMore text\n")
	for printed, want := range map[string]bool{
		"Job 70  took 9ms\nhosts: 3, all done\n":                    true,
		"· placed\nJob 7 took 1m3s\na\nb\nhosts: 3, all done\n\n":   true,
		"Job 1 took 2.5s\nhosts: 4, all done\n":                     false,
		"hosts: 3, all done\nJob 1 took 2.5s\n":                     false,
		"A warning\nJob 1 took 2.5s\nhosts: 3, all done\n":          false,
		"Job 1 took 2.5s\nhosts: 3, all done\n[exit status 1]\n":    false,
		"Job 1 took 2.5s\nhosts: 3, on\nanother line, it is done\n": false,
	} {
		assert.Equal(t, want, commands[0].matches(printed), printed)
	}
	assert.False(t, typed{shown: []string{"..."}}.matches("[exit status 1]\n"), "a failure is never left out")
}
