package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxArgument is Linux's limit on one argument or environment entry, with its closing NUL.
	maxArgument = 128 << 10
	// maxArguments is half of what Linux usually allows for all of them, which leaves room for credentials.
	maxArguments = 1 << 20
	// maxItems bounds a command and an environment, each.
	maxItems = 1000
	// jobPrefix begins each variable that a later release may give a job.
	jobPrefix = "OUTLAST_JOB_"
)

var (
	envName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	jobFiles = []string{"OUTLAST_VARS_FILE", "OUTLAST_ARTIFACTS_FILE"}
)

// checkProcess checks what a process is to be started with. A playbook or an update has no argv.
func (d *draft) checkProcess(at string, argv []string, env map[string]string) {
	var argvBytes, envBytes int
	for _, arg := range argv {
		argvBytes += len(arg)
	}
	for name, value := range env {
		envBytes += len(name) + len(value)
	}
	larger := "env"
	if argvBytes > envBytes {
		larger = "command"
	}
	const remedy = "put the text in a file of a project"
	switch {
	case len(argv) > maxItems:
		d.fail("command", "has %d items, and the limit is %d; %s", len(argv), maxItems, remedy)
	case len(env) > maxItems:
		d.fail(at+"env", "has %d entries, and the limit is %d; %s", len(env), maxItems, remedy)
	case argvBytes+envBytes > maxArguments:
		d.fail(at+larger, "is past the limit of 1 MiB for a command and its environment together; %s", remedy)
	default:
		d.checkCommand(argv)
		d.checkEnv(at, env)
	}
}

func (d *draft) checkCommand(argv []string) {
	if len(argv) > 0 && argv[0] == "" {
		d.fail("command[0]", "is empty; name the program to run")
	}
	for i, arg := range argv {
		if len(arg) >= maxArgument {
			d.fail(fmt.Sprintf("command[%d]", i), "is past Linux's limit of 128 KiB for an argument; put the text in a file of a project")
		}
	}
}

func (d *draft) checkEnv(at string, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch {
		case !envName.MatchString(name):
			d.fail(at+"env."+name, "is not the name of an environment variable; use letters, digits and _, and no digit first")
		case slices.Contains(jobFiles, name):
			d.fail(at+"env."+name, "Outlast sets this for each job; use another name")
		case strings.HasPrefix(name, jobPrefix):
			d.fail(at+"env."+name, "names that start with %s are kept for what Outlast sets; use another", jobPrefix)
		case len(name)+1+len(env[name]) >= maxArgument:
			d.fail(at+"env."+name, "is past Linux's limit of 128 KiB for an environment variable; put the text in a file of a project")
		}
	}
}
