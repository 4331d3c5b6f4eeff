package taskmanager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/outbound"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/vault"
)

// lookupPatience bounds all the lookups of one call, within the time that an agent waits for its answer.
const lookupPatience = 20 * time.Second

// A passingError is a fault of Outlast's own parts, which ends no job: the agent asks again.
type passingError struct{ error }

// lasting returns an error of the stores as plain words, unless it may pass.
func lasting(err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound, codes.FailedPrecondition:
		return errors.New(status.Convert(err).Message())
	}
	return passingError{err}
}

// blame tells the error that a call is to fail with from the explanation that a job is to end with.
func blame(ctx context.Context, err error) (explanation string, callErr error) {
	if passing, ok := errors.AsType[passingError](err); ok {
		return "", passing.error
	}
	if ctx.Err() != nil {
		return "", status.FromContextError(ctx.Err()).Err()
	}
	return err.Error(), nil
}

// An opener reads the credentials of one call, as they are now. It takes no part in a transaction.
type opener struct {
	*claimServer
	secrets  *clusterv1.Secrets
	vaults   map[record.Ref]*vault.Session
	deadline time.Time
}

func (s *claimServer) newOpener() *opener {
	return &opener{s, &clusterv1.Secrets{}, map[record.Ref]*vault.Session{}, time.Now().Add(lookupPatience)}
}

// addCredentials leaves the order of a job that has none as it is.
func (s *claimServer) addCredentials(ctx context.Context, order *clusterv1.WorkOrder, j *storev1.Job, spec *storev1.JobSpec) error {
	pulls := order.Image != "" && j.Attempt.Pod == nil
	if len(spec.Credentials) == 0 && !pulls {
		return nil
	}
	o := s.newOpener()
	if pulls {
		if err := o.giveRegistries(ctx, j, spec); err != nil {
			return err
		}
	}
	if err := o.giveEach(ctx, j, spec, func(c *outlastv1.Credential) bool { return c.CredentialType != credential.Registry }); err != nil {
		return err
	}
	if order.GetInventoryUpdate() != nil {
		o.secrets.ExtraVars = ""
	}
	if len(spec.Credentials)+len(o.secrets.Registries) > 0 {
		order.Secrets = o.secrets
	}
	return nil
}

// giveRegistries gives the logins for a job's image. A group's is only for the group's own image, or any template
// could pull all that it opens.
func (o *opener) giveRegistries(ctx context.Context, j *storev1.Job, spec *storev1.JobSpec) error {
	groups := []string{j.Attempt.Group}
	if j.Attempt.Pod == nil {
		// A group's image binds a node in its other groups too.
		groups = append(groups, record.Nodes.Get(o.journal, j.Attempt.Node).GetGroups()...)
	}
	for _, name := range groups {
		def, err := o.definitions.Get(ctx, o.journal, definition.RefTo(outlastv1.DefinitionKind_instance_group, "", name))
		if err != nil {
			return lasting(err)
		}
		group := def.GetInstanceGroup()
		if group.GetImageCredential() == "" || group.Image != j.Attempt.Image || name != j.Attempt.Group && j.ExecutionEnvironment != "" {
			continue
		}
		c, err := o.load(ctx, def.Organization, group.ImageCredential, credential.ForImage)
		if err == nil {
			err = o.give(ctx, c)
		}
		if err != nil {
			return fmt.Errorf("the image of group %s: %w", name, err)
		}
		break
	}
	return o.giveEach(ctx, j, spec, func(c *outlastv1.Credential) bool { return c.CredentialType == credential.Registry })
}

// giveEach gives some of a job's credentials. It checks them again, as any may have been replaced since the launch.
func (o *opener) giveEach(ctx context.Context, j *storev1.Job, spec *storev1.JobSpec, wanted func(*outlastv1.Credential) bool) error {
	uses := []credential.Use{credential.ForJob}
	switch j.Kind {
	case outlastv1.JobKind_project_update:
		uses = []credential.Use{credential.ForGalaxy, credential.ForProject}
	case outlastv1.JobKind_inventory_update:
		uses = []credential.Use{credential.ForSource}
	}
	taken := map[credential.Slot]string{}
	for _, name := range spec.Credentials {
		def, err := o.load(ctx, j.Organization, name, uses...)
		if err != nil {
			return err
		}
		c := def.GetCredential()
		slot := credential.SlotOf(c)
		if other, ok := taken[slot]; ok && c.CredentialType != credential.Galaxy {
			return slot.Clash(other, name)
		}
		if taken[slot] = name; !wanted(c) {
			continue
		}
		if err := o.give(ctx, def); err != nil {
			return err
		}
	}
	return nil
}

// load returns a credential that serves one of some uses.
func (o *opener) load(ctx context.Context, organization, name string, uses ...credential.Use) (*outlastv1.Definition, error) {
	def, _, err := o.definitions.Load(ctx, o.journal, definition.RefTo(outlastv1.DefinitionKind_credential, organization, name))
	if status.Code(err) == codes.NotFound {
		return nil, fmt.Errorf("its credential %q has been deleted; apply that again and relaunch the job, or launch it anew", name)
	} else if err != nil {
		return nil, lasting(err)
	}
	serves := func(use credential.Use) bool {
		err = use.Check(def.GetCredential())
		return err == nil
	}
	if !slices.ContainsFunc(uses, serves) {
		return nil, fmt.Errorf("its credential %q has changed since the launch: it %w", name, err)
	}
	return def, nil
}

func (o *opener) give(ctx context.Context, def *outlastv1.Definition) error {
	opened, err := o.open(ctx, def)
	if err == nil {
		err = opened.Give(o.secrets)
	}
	if err != nil {
		return fmt.Errorf("credential %q: %w", def.Name, err)
	}
	return nil
}

func (o *opener) open(ctx context.Context, def *outlastv1.Definition) (_ credential.Opened, err error) {
	c := def.GetCredential()
	credentialType := credential.BuiltIn(c.CredentialType)
	if credentialType == nil {
		if credentialType, _, err = o.definitions.Load(ctx, o.journal, definition.RefTo(outlastv1.DefinitionKind_credential_type, "", c.CredentialType)); err != nil {
			return credential.Opened{}, lasting(err)
		}
	}
	return credential.Open(c, credentialType, func(value *outlastv1.Value) (string, error) {
		if value.Lookup != nil {
			return o.lookUp(ctx, def.Organization, value.Lookup)
		}
		text, err := o.keeper.Open(o.journal, def.Organization, value)
		return text, lasting(err)
	})
}

func (o *opener) lookUp(ctx context.Context, organization string, lookup *outlastv1.Lookup) (string, error) {
	ref := definition.RefTo(outlastv1.DefinitionKind_credential, organization, lookup.Credential)
	if o.vaults[ref] == nil {
		def, err := o.load(ctx, organization, lookup.Credential, credential.ForLookup)
		if err != nil {
			return "", err
		}
		server, err := o.open(ctx, def)
		if err != nil {
			return "", fmt.Errorf("credential %q: %w", def.Name, err)
		}
		allowed, err := outbound.Load(ctx, o.journal, o.definitions)
		if err != nil {
			return "", lasting(err)
		}
		o.vaults[ref] = vault.NewSession(vault.Server{
			URL: server.Input("url"), Namespace: server.Input("namespace"), CACert: server.Input("cacert"), Versioned: server.Input("api_version") == "v2",
			Token: strings.TrimSpace(server.Input("token")), AuthPath: server.Input("default_auth_path"), RoleID: server.Input("role_id"), SecretID: server.Input("secret_id"),
		}, allowed)
	}
	ctx, cancel := context.WithDeadline(ctx, o.deadline)
	defer cancel()
	text, err := o.vaults[ref].Get(ctx, lookup)
	if err != nil {
		return "", fmt.Errorf("its lookup through %q failed: %w", lookup.Credential, err)
	}
	return text, nil
}
