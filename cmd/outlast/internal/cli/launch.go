package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/follow"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/manifest"
	"github.com/outlast-run/outlast/pkg/vars"
)

type launchFlags struct {
	extraVars                     []string
	limit, tags                   optionalString
	requestID, organization, kind string
	check, follow, wait           bool
}

func launchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "launch TEMPLATE",
		Short: "Launch a job or a workflow",
		Long: `Launch a job template or a workflow template. What the template does not ask for is refused.

Where standard output is not a terminal it gets the job's id, or with --follow the job's output.
With --follow or --wait, ` + exitStatusHelp,
		Example: `  outlast launch deploy --follow
  outlast launch deploy -e version=1.4.2 -e @prod.yaml --limit web --check
  id=$(outlast launch backup --request-id "backup-$(date +%F)")`,
	}
	var f launchFlags
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "show its output and progress until it ends")
	flags.BoolVarP(&f.wait, "wait", "w", false, "wait until it ends")
	flags.StringArrayVarP(&f.extraVars, "extra-vars", "e", nil, "`VARS` as KEY=VALUE, @FILE or JSON; repeatable, and later ones win")
	flags.Var(&f.limit, "limit", "run only on the hosts that match `PATTERN`")
	flags.Var(&f.tags, "tags", "run only the tasks with these `TAGS`, separated by commas")
	flags.BoolVar(&f.check, "check", false, "change nothing, and report what would change")
	flags.StringVar(&f.requestID, "request-id", "", "make one job however often this is sent with this `ID` (default: a random one)")
	flags.StringVar(&f.organization, "organization", "", "the organization's `NAME`, if several have such a template")
	flags.StringVar(&f.kind, "kind", "", "the `KIND`, job-template or workflow-template, if both have the name")
	return remote(cmd, func(ctx context.Context, c *client, args []string) error {
		request, err := interruptibly(ctx, func() (*outlastv1.LaunchJobRequest, error) { return f.request(args[0]) })
		if err != nil {
			return err
		}
		return c.launch(ctx, request, &f)
	}, asText, asJSON)
}

func (c *client) launch(ctx context.Context, request *outlastv1.LaunchJobRequest, f *launchFlags) error {
	follower := c.follower()
	job, err := follower.Launch(ctx, request)
	if errors.Is(err, follow.ErrUnanswered) {
		return unfinished(fmt.Sprintf("%v, so there may be a job; to have exactly one, launch again with --request-id %q", err, request.RequestId))
	}
	if err != nil {
		return err
	}

	var hint display.Span
	if !f.follow && !f.wait {
		hint = display.Dim.Textf(" To follow it: outlast logs -f %d", job.Id)
	}
	c.remarks.Line(display.Bold.Textf("Launched job %d", job.Id), display.Plain.Textf(" (%s).", job.Template), hint)
	if !f.follow && c.format == asText && !c.out.Terminal {
		c.out.Line(display.Plain.Text(display.ID(job.Id)))
	}
	switch {
	case f.follow:
		return c.stayWith(ctx, job.Id, follower.Follow)
	case f.wait:
		return c.stayWith(ctx, job.Id, follower.Wait)
	case c.format == asJSON:
		return c.printJSON(job)
	}
	return nil
}

func (f *launchFlags) request(template string) (*outlastv1.LaunchJobRequest, error) {
	extraVars, err := mergeExtraVars(f.extraVars)
	if err != nil {
		return nil, err
	}
	request := &outlastv1.LaunchJobRequest{
		Template:     template,
		ExtraVars:    extraVars.Text(),
		RequestId:    cmp.Or(f.requestID, rand.Text()),
		Organization: f.organization,
		Limit:        f.limit.value,
		JobTags:      f.tags.value,
	}
	if f.check {
		request.JobType = outlastv1.JobType_check
	}
	if f.kind != "" {
		if request.Kind, err = manifest.ParseKind(f.kind); err != nil {
			return nil, fmt.Errorf("--kind: %w", err)
		}
	}
	return request, nil
}

func mergeExtraVars(arguments []string) (vars.Set, error) {
	var merged vars.Set
	for i, argument := range arguments {
		// Variables may be secret, so an error names the argument by its place.
		name, parse := fmt.Sprintf("the %s -e", humanize.Ordinal(i+1)), vars.ParseArgument
		if path, isFile := strings.CutPrefix(argument, "@"); isFile {
			name, argument, parse = "-e "+argument, path, parseFile
		}
		set, err := parse(argument)
		if err != nil {
			return vars.Set{}, fmt.Errorf("%s: %w", name, err)
		}
		merged = merged.Merge(set)
	}
	return merged, merged.CheckSize()
}

func parseFile(path string) (vars.Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return vars.Set{}, err
	}
	defer file.Close()
	// One byte more than is allowed is enough for Parse to refuse it.
	text, err := io.ReadAll(io.LimitReader(file, vars.MaxBytes+1))
	if err != nil {
		return vars.Set{}, err
	}
	return vars.Parse(string(text))
}

// optionalString is a flag for which empty is not the same as absent. It may be given only once:
// of two limits, dropping either would run on the wrong hosts.
type optionalString struct{ value *string }

func (o *optionalString) Type() string { return "string" }

func (o *optionalString) String() string {
	if o.value == nil {
		return ""
	}
	return *o.value
}

func (o *optionalString) Set(text string) error {
	if o.value != nil {
		return errors.New("give it once, with commas between its parts")
	}
	o.value = &text
	return nil
}
