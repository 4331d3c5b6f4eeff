package launch

import (
	"context"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxModuleArgs = 64 << 10

var moduleName = regexp.MustCompile(`^\w[\w.-]{0,199}$`)

// AdHoc asks for one module to be run on an inventory.
type AdHoc struct {
	Origin
	Organization, Module, Args string
	// Settings has the inventory, and how to run on it.
	Settings  *outlastv1.JobTemplate
	ExtraVars vars.Set
	OnlyHosts []string
}

// AdHoc creates an ad hoc command.
func (l *Launcher) AdHoc(ctx context.Context, tx *journal.Tx, request AdHoc) (*storev1.Job, error) {
	d, err := l.draftOfAdHoc(ctx, tx, request)
	if err != nil {
		return nil, err
	}
	return d.store(ctx)
}

func (l *Launcher) draftOfAdHoc(ctx context.Context, tx *journal.Tx, request AdHoc) (draft, error) {
	d := l.newDraft(tx, outlastv1.JobKind_ad_hoc_command, request.Organization, request.Module, request.Origin)
	given := prompt.Of(request.Settings)
	switch {
	case !moduleName.MatchString(request.Module):
		return d, refuse("%.80q is not the name of a module; give one such as ping or ansible.builtin.service", request.Module)
	case len(request.Args) > maxModuleArgs || strings.ContainsRune(request.Args, 0):
		return d, refuse("module_args holds at most 64 KiB and no NUL; put a long script in a project")
	case prompt.LiftsLimit(given, ""):
		return d, refuse("the limit names no host, which Ansible would take for all of them; name some, or leave it out")
	}
	if err := checkValues(given); err != nil {
		return d, err
	}
	template := &outlastv1.Definition{Name: request.Module, Spec: &outlastv1.Definition_JobTemplate{JobTemplate: request.Settings}}
	body, err := proto.Marshal(template)
	if err == nil {
		d.spec.Template, err = l.blobs.Put(ctx, tx, body)
	}
	if err == nil {
		d.spec.ModuleArgs, err = l.blobs.Put(ctx, tx, []byte(request.Args))
	}
	if err == nil {
		err = d.freezeVariables(ctx, template, Request{ExtraVars: request.ExtraVars})
	}
	if err == nil {
		err = d.restrictTo(ctx, request.OnlyHosts)
	}
	if err == nil {
		err = d.freezeJob(ctx, request.Settings)
	}
	return d, err
}
