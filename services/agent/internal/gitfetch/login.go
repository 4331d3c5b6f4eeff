package gitfetch

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/services/agent/internal/environ"
)

//go:embed ssh.sh
var sshScript string

const (
	// Git also asks a helper to store and to erase a login.
	credentialHelper = `!f() { [ "$1" != get ] || cat "$OUTLAST_GIT_FOLDER/git-login"; }; f`
	// ssh also asks whether to trust a new host, until it hears yes or no.
	askpassScript = "#!/bin/sh\ncase $1 in *yes/no*) echo no ;; *) exec cat \"$OUTLAST_GIT_FOLDER/git-password\" ;; esac\n"
)

// scpLike is git's short form of an SSH address: [USER@]HOST:PATH.
var scpLike = regexp.MustCompile(`^(?:[^/@]*@)?(?:\[([^/\]]+)\]|([^/:]+)):`)

// LoginEnv writes a login into a private folder. It returns the variables under which git, also for submodules and
// requirements, gives it to the host of address alone. agentSocket is where the login's key is offered, if it has one.
func LoginEnv(address string, login *clusterv1.Login, private, agentSocket string, jobEnv []string) ([]string, error) {
	remote := parseRemote(address)
	if login == nil || remote.Hostname() == "" {
		return nil, nil
	}
	username, password := strings.TrimRight(login.GetUsername(), "\r\n"), strings.TrimRight(login.GetPassword(), "\r\n")
	if strings.ContainsAny(username+password, "\r\n\x00") {
		return nil, errors.New("the username or password of its source control credential has several lines: correct the credential, and give a key as ssh_key_data")
	}
	env := []string{
		"OUTLAST_GIT_FOLDER=" + private, "OUTLAST_GIT_HOST=" + strings.ToLower(remote.Hostname()), "OUTLAST_GIT_USER=" + username, "OUTLAST_GIT_AGENT=" + agentSocket,
		"OUTLAST_GIT_SSH=" + environ.Get(jobEnv, "GIT_SSH_COMMAND"), `GIT_SSH_COMMAND=sh "$OUTLAST_GIT_FOLDER/git-ssh"`, "GIT_SSH_VARIANT=ssh",
	}
	files := map[string]string{"git-ssh": sshScript}
	overHTTP, origin := remote.Scheme == "http" || remote.Scheme == "https", remote.Scheme+"://"+remote.Host
	if !overHTTP && password != "" {
		files["git-askpass"], files["git-password"] = askpassScript, password+"\n"
		env = append(env, "OUTLAST_GIT_ASKPASS="+filepath.Join(private, "git-askpass"))
	}
	if overHTTP && username+password != "" {
		// A token goes with any name.
		files["git-login"] = fmt.Sprintf("username=%s\npassword=%s\n", cmp.Or(username, remote.User.Username(), "git"), password)
		// The empty value drops the node's own helpers, which would store the password.
		env = append(env, settingEnv(jobEnv, "credential."+origin+".helper", "", credentialHelper)...)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(private, name), []byte(content), 0o700); err != nil {
			return nil, err
		}
	}
	return env, nil
}

// parseRemote gives no host for a path.
func parseRemote(address string) *url.URL {
	if !strings.Contains(address, "://") {
		if found := scpLike.FindStringSubmatch(address); found != nil && found[1] != "" {
			return &url.URL{Scheme: "ssh", Host: "[" + found[1] + "]"}
		} else if found != nil {
			return &url.URL{Scheme: "ssh", Host: found[2]}
		}
	} else if remote, err := url.Parse(address); err == nil {
		return remote
	}
	return &url.URL{}
}

// settingEnv gives one of git's settings some values, after the settings that the environment has.
func settingEnv(jobEnv []string, key string, values ...string) (env []string) {
	count, _ := strconv.Atoi(environ.Get(jobEnv, "GIT_CONFIG_COUNT")) // unset means none
	for _, value := range values {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	return append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}

// remedy says what to do about git's reason for not getting in, if it is one.
func remedy(reason string) string {
	has := func(words string) bool { return strings.Contains(reason, words) }
	switch {
	case has("Host key verification failed"):
		return ". Put the host's key in /etc/ssh/ssh_known_hosts where the update runs"
	case has("terminal prompts disabled"), has("Authentication failed"), has("Permission denied ("):
		return ". Give the project a `credential` that this host takes; it is sent only to the host of its scm_url"
	default:
		return ""
	}
}
