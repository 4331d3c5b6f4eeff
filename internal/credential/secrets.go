package credential

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

const maxSecrets = 4 << 20

// Give adds a credential to a job's secrets. Its variables go over those of the same names that are there.
func (o Opened) Give(to *clusterv1.Secrets) error {
	switch o.credentialType.Name {
	case Registry:
		// Only the pull gets this. It is not among the masked, as the job's own container may hold those.
		login := &clusterv1.RegistryLogin{
			Host: RegistryHost(o.Input("host")), Username: o.Input("username"), Password: o.Input("password"), VerifySsl: o.Input("verify_ssl") == "true",
		}
		if !slices.ContainsFunc(to.Registries, func(other *clusterv1.RegistryLogin) bool { return other.Host == login.Host }) {
			to.Registries = append(to.Registries, login)
		}
		return nil
	case Machine:
		to.Machine = &clusterv1.MachineLogin{
			Login: o.login(), SshPublicKeyData: o.Input("ssh_public_key_data"),
			BecomeMethod: o.Input("become_method"), BecomeUsername: o.Input("become_username"), BecomePassword: o.Input("become_password"),
		}
	case SourceControl:
		to.SourceControl = o.login()
	case Vault:
		to.Vaults = append(to.Vaults, &clusterv1.VaultPassword{Id: o.Input("vault_id"), Password: o.Input("vault_password")})
	case Galaxy:
		to.GalaxyServers = append(to.GalaxyServers, &clusterv1.GalaxyServer{Url: o.Input("url"), AuthUrl: o.Input("auth_url"), Token: o.Input("token")})
	case network:
		// Ansible cannot be told the passphrase of this key.
		key, err := unlock(o.Input(keyField), o.Input(passphraseField))
		if err != nil {
			return fmt.Errorf("input %s %w", passphraseField, err)
		}
		o.inputs = maps.Clone(o.inputs)
		o.inputs[keyField] = input{key, true}
	}
	for _, in := range o.inputs {
		if in.secret {
			mask(to, in.text)
		}
	}
	return o.inject(to)
}

func (o Opened) login() *clusterv1.Login {
	return &clusterv1.Login{Username: o.Input("username"), Password: o.Input("password"), SshKeyData: o.Input(keyField), SshKeyUnlock: o.Input(passphraseField)}
}

func (o Opened) inject(to *clusterv1.Secrets) (err error) {
	t := o.credentialType.GetCredentialType()
	if t.GetInjectors() == nil {
		return nil
	}
	if to.FilesPlaceholder == "" {
		// It is random, so that no input holds it.
		to.FilesPlaceholder, to.Env, to.Files = rand.Text(), map[string]string{}, map[string][]byte{}
	}
	// Each credential's files have a number of their own.
	number := fmt.Sprint(len(to.Files))
	pathOf := func(label string) string { return to.FilesPlaceholder + "/" + number + label }
	result := inject(t, o.inputs, pathOf, func(field, format string, args ...any) {
		err = cmp.Or(err, fmt.Errorf("%s of its type %q %s", field, o.credentialType.Name, fmt.Sprintf(format, args...)))
	})
	if err != nil {
		return err
	}
	maps.Copy(to.Env, result.env)
	for label, content := range result.files {
		to.Files[number+label] = []byte(content)
	}
	for _, text := range result.derived {
		mask(to, text)
	}
	variables, err := vars.Parse(to.ExtraVars)
	if to.ExtraVars = variables.Merge(result.variables).Text(); proto.Size(to) > maxSecrets {
		return errors.New("with it, the job's credentials are past the limit of 4 MiB; keep large files in a project, encrypted with ansible-vault")
	}
	return err
}

// mask keeps the list sorted. A message cannot carry binary data there.
func mask(to *clusterv1.Secrets, text string) {
	if i, found := slices.BinarySearch(to.Masked, text); !found && text != "" && utf8.ValidString(text) {
		to.Masked = slices.Insert(to.Masked, i, text)
	}
}
