package launch

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/definition"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// freezeCredentials gives a job the names of its template's credentials, and of those that it was given. As in AWX,
// one that is given takes the place of the template's of the same type. Their values are read at the claim.
func (d draft) freezeCredentials(ctx context.Context, own, given []string) error {
	if len(given) == 0 {
		d.spec.Credentials = own
		return nil
	}
	given = distinct(given)
	taken := map[credential.Slot]string{}
	for _, name := range given {
		c, err := d.credential(ctx, name)
		if err != nil {
			return err
		}
		if c == nil {
			return refuse("there is no %s; `outlast get credential` lists them", definition.Describe(d.ref(outlastv1.DefinitionKind_credential, name)))
		}
		if err := credential.ForJob.Check(c); err != nil {
			return refuse("credential %q %v", name, err)
		}
		slot := credential.SlotOf(c)
		if other, ok := taken[slot]; ok {
			return refuse("%v", slot.Clash(other, name))
		}
		taken[slot] = name
	}
	kept, err := d.credentialsThat(ctx, own, func(c *outlastv1.Credential) bool { return taken[credential.SlotOf(c)] == "" })
	d.spec.Credentials = slices.Concat(kept, given)
	return err
}

// listingCredentials picks, from a job's, those with which its inventory is listed for it. An inventory that is
// exported gets none: every later job would be given what they opened.
func (d draft) listingCredentials(ctx context.Context, names []string) ([]string, error) {
	if len(d.spec.Inventories) > 1 {
		return nil, nil
	}
	return d.credentialsThat(ctx, names, credential.BearsOnInventory)
}

// credentialsThat also keeps any that is gone, so that the job ends at its claim and says why.
func (d draft) credentialsThat(ctx context.Context, names []string, keep func(*outlastv1.Credential) bool) (kept []string, err error) {
	for _, name := range names {
		c, err := d.credential(ctx, name)
		if err != nil {
			return nil, err
		}
		if c == nil || keep(c) {
			kept = append(kept, name)
		}
	}
	return kept, nil
}

// credential returns one of the job's own organization, or nil.
func (d draft) credential(ctx context.Context, name string) (*outlastv1.Credential, error) {
	loaded, _, err := d.definitions.Load(ctx, d.tx, d.ref(outlastv1.DefinitionKind_credential, name))
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	return loaded.GetCredential(), err
}
