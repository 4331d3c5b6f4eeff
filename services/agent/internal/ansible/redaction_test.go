package ansible

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// From 2.22 on, Ansible redacts each value of a vault file wherever it occurs. Before that, redacting.py stands in.
func TestAnsiblesOwnRedactionUndoesNothing(t *testing.T) {
	t.Parallel()
	j := newJobFrom(t, "redacted", "hosts")
	j.bin = t.TempDir()
	files{"ansible-playbook": "#!/bin/sh\nexec $(sed -n '1s/^#! *//p' \"$(command -v ansible-playbook)\") redacting.py \"$@\"\n"}.write(t, j.bin)
	const token = "hush3-wush-hush"
	j.order.Secrets = &clusterv1.Secrets{Masked: []string{token}, Env: map[string]string{"TOKEN": token}}
	j.env = append(j.env, "TOKEN="+token, "ANSIBLE_DISPLAY_ARGS_TO_STDOUT=1")
	r := j.run()

	assert.NoFileExists(t, filepath.Join(j.dirs.Private, "secrets.json"))
	assert.Contains(t, r.Failure, "waits for an answer")
	assert.Empty(t, r.ofTask("After"))
	assert.True(t, r.ofTask("Print").named("runner_on_ok").only(t).GetChanged())
	assert.JSONEq(t, `{"kept": ["vaulted-words"]}`, string(r.Artifacts))

	told := r.Failure + r.text()
	for _, e := range r.events {
		told += string(e.GetEventData())
	}
	for _, secret := range []string{"hush", "aHVza", "vaulted-words"} { // the second starts the token's base64, which has a 3 too
		assert.NotContains(t, told, secret)
	}
	assert.Contains(t, r.text(), "PLAY [Play with $REDACTED$]")
}

func TestAnsibleIsToldOnlyOfSecretsThatTheJobHas(t *testing.T) {
	j := newJob(t, files{"play.yml": ""})
	j.order.Secrets = &clusterv1.Secrets{
		Masked:    []string{"in-env\n", "in-file", `in-"variable"`, "to-become", "abc", "the-ssh-key"},
		Env:       map[string]string{"A": "Bearer in-env", "B": "abc"},
		Files:     map[string][]byte{"a": []byte("token = in-file")},
		ExtraVars: `{"a":"in-\"variable\""}`,
		Machine:   &clusterv1.MachineLogin{BecomePassword: "to-become", Login: &clusterv1.Login{SshKeyData: "the-ssh-key"}},
	}
	j.prepare()
	order, err := os.ReadFile(filepath.Join(j.dirs.Private, "secrets.json"))
	require.NoError(t, err)
	for secret, want := range map[string]bool{"in-env": true, "in-file": true, `in-\"variable\"`: true, "to-become": true, "abc": false, "the-ssh-key": false} {
		assert.Equal(t, want, strings.Contains(string(order), `"`+secret+`"`), secret)
	}
}
