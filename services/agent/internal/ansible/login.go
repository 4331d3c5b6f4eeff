package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// LoginEnv writes a job's machine and vault passwords into a private folder, and returns the variables that give
// Ansible those and the rest of the login. Unlike options, they also reach an Ansible that a command or a task starts.
// env is the job's environment.
func LoginEnv(secrets *clusterv1.Secrets, private, project string, env []string) ([]string, error) {
	machine, set := secrets.GetMachine(), environ{}
	for name, value := range map[string]string{
		"ANSIBLE_REMOTE_USER":   machine.GetLogin().GetUsername(),
		"ANSIBLE_BECOME_METHOD": machine.GetBecomeMethod(),
		"ANSIBLE_BECOME_USER":   machine.GetBecomeUsername(),
	} {
		if value = strings.TrimSpace(value); value != "" {
			set[name] = value
		}
	}
	for _, p := range []struct{ password, file, variable, prompt string }{
		{machine.GetLogin().GetPassword(), "login-password", "ANSIBLE_CONNECTION_PASSWORD_FILE", "ANSIBLE_ASK_PASS"},
		{machine.GetBecomePassword(), "become-password", "ANSIBLE_BECOME_PASSWORD_FILE", "ANSIBLE_BECOME_ASK_PASS"},
	} {
		if password := strings.TrimRight(p.password, "\r\n"); password != "" {
			path := filepath.Join(private, p.file)
			if err := writePassword(path, password); err != nil {
				return nil, err
			}
			set[p.variable], set[p.prompt] = path, "0"
		}
	}
	if vaults := secrets.GetVaults(); len(vaults) > 0 {
		identities, err := vaultIdentities(vaults, private, loadConfig(parseEnviron(env), project))
		if err != nil {
			return nil, err
		}
		set["ANSIBLE_VAULT_IDENTITY_LIST"], set["ANSIBLE_ASK_VAULT_PASS"] = strings.Join(identities, ","), "0"
	}
	return set.list(), nil
}

func writePassword(path, password string) error {
	if password == strings.TrimSpace(password) {
		return os.WriteFile(path, []byte(password), 0o600)
	}
	// Ansible strips the spaces around a file's content, but not those around what a program prints.
	return errors.Join(os.WriteFile(path+".text", []byte(password), 0o600), os.WriteFile(path, []byte("#!/bin/sh\nexec cat \"$0.text\"\n"), 0o700))
}

// vaultIdentities gives the job's own, and then those of the project that they do not replace and that need no terminal.
func vaultIdentities(vaults []*clusterv1.VaultPassword, private string, cfg config) (identities []string, err error) {
	if strings.Contains(private, ",") {
		return nil, errors.New("the path of the agent's data folder contains a comma, at which Ansible splits vault identities: start the agent with another --data")
	}
	defaultID, _ := cfg.lookup("defaults", "vault_identity", "ANSIBLE_VAULT_IDENTITY")
	var ids []string
	for i, vault := range vaults {
		id, path := cmp.Or(vault.GetId(), defaultID, "default"), filepath.Join(private, "vault-password-"+strconv.Itoa(i+1))
		if strings.ContainsAny(id, "@,") {
			return nil, fmt.Errorf("the vault_id %q holds a comma or @, which Ansible cannot take: correct the credential", id)
		}
		if err := os.WriteFile(path, []byte(vault.GetPassword()), 0o600); err != nil {
			return nil, err
		}
		ids, identities = append(ids, id), append(identities, id+"@"+path)
	}
	configured, _ := cfg.lookup("defaults", "vault_identity_list", "ANSIBLE_VAULT_IDENTITY_LIST")
	for identity := range strings.SplitSeq(configured, ",") {
		identity = strings.Trim(identity, " \t\n\"'")
		id, source, named := strings.Cut(identity, "@")
		if !named {
			id, source = "", identity
		}
		if source != "" && source != "prompt" && !slices.Contains(ids, id) {
			identities = append(identities, identity)
		}
	}
	return identities, nil
}
