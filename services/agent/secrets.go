//go:build linux

package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
	"github.com/outlast-run/outlast/services/agent/internal/environ"
	"github.com/outlast-run/outlast/services/agent/internal/galaxy"
	"github.com/outlast-run/outlast/services/agent/internal/gitfetch"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// inject writes the order's private files into dir, which the job knows as seenAs. It puts the environment and
// the variables of its secrets over its own.
func inject(order *clusterv1.WorkOrder, dir, seenAs spool.Dir) error {
	secrets := order.GetSecrets()
	if secrets == nil {
		return nil
	}
	place := func(text, folder string) string {
		if secrets.GetFilesPlaceholder() == "" {
			return text
		}
		return strings.ReplaceAll(text, secrets.GetFilesPlaceholder(), folder)
	}
	if err := os.MkdirAll(dir.PrivateFiles(), 0o700); err != nil {
		return err
	}
	for name, content := range secrets.GetFiles() {
		if !filepath.IsLocal(name) || strings.Contains(name, "/") {
			return fmt.Errorf("%q cannot be the name of a credential's file: correct the credential's type", name)
		}
		if err := os.WriteFile(filepath.Join(dir.PrivateFiles(), name), []byte(place(string(content), seenAs.PrivateFiles())), 0o600); err != nil {
			return err
		}
	}
	if order.Env == nil {
		order.Env = map[string]string{}
	}
	for name, value := range secrets.GetEnv() {
		order.Env[name] = place(value, seenAs.PrivateFiles())
	}
	if secrets.GetExtraVars() == "" {
		return nil
	}
	own, err := vars.ParseStored(order.GetExtraVars())
	if err != nil {
		return fmt.Errorf("read its variables: %w", err)
	}
	secret, err := vars.ParseStored(secrets.GetExtraVars())
	if err == nil {
		// In this form every string is in double quotes.
		folder, _ := json.Marshal(seenAs.PrivateFiles())
		secret, err = vars.ParseStored(place(secret.Text(), string(bytes.Trim(folder, `"`))))
	}
	if err != nil {
		// The parser's own words could quote a part of one.
		return errors.New("the variables of its credentials and survey cannot be read: see that the agent is as new as the server")
	}
	order.ExtraVars = own.Merge(secret.Literal()).Text()
	return nil
}

// logIn adds the order's logins to a job's environment, and has the launch's supervisor offer their key at a socket in temp.
func logIn(launch *storev1.SupervisorLaunch, order *clusterv1.WorkOrder, dir spool.Dir, temp string, env []string) ([]string, error) {
	secrets, update := order.GetSecrets(), order.GetProjectUpdate()
	if secrets == nil {
		return env, nil
	}
	launch.Secrets = &storev1.LaunchSecrets{Masked: secrets.GetMasked()}
	login, certificate := secrets.GetMachine().GetLogin(), secrets.GetMachine().GetSshPublicKeyData()
	if update != nil {
		login, certificate = secrets.GetSourceControl(), ""
	}
	var socket string
	if key := login.GetSshKeyData(); key != "" {
		socket = filepath.Join(temp, "ssh-agent")
		launch.Secrets.SshKey = &storev1.SshKey{Socket: socket, PrivateKey: key, Passphrase: login.GetSshKeyUnlock(), Certificate: certificate}
	}

	var added []string
	var err error
	if update != nil {
		added, err = gitfetch.LoginEnv(update.GetScmUrl(), login, dir.Secrets(), socket, env)
		added = append(added, galaxy.ServerEnv(secrets.GetGalaxyServers(), dir.Secrets())...)
	} else if added, err = ansible.LoginEnv(secrets, dir.Secrets(), dir.Work(), env); socket != "" {
		added = append(added, "SSH_AUTH_SOCK="+socket)
	}
	return environ.With(env, added...), err
}
