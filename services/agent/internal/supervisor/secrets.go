//go:build linux

package supervisor

import (
	"fmt"
	"slices"
	"strings"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/sshagent"
)

// offerKey serves the job's SSH key, if it has one, until stop is called.
func (a *attempt) offerKey() (stop func(), err error) {
	key := a.launch.GetSecrets().GetSshKey()
	if key == nil {
		return func() {}, nil
	}
	return sshagent.Serve(key)
}

// forgetSecrets comes before the ending. A job that has its status then has no secret on disk, whatever becomes of
// the agent, and however long the ending waits for room.
func (a *attempt) forgetSecrets(ending *storev1.Ending) {
	secrets := a.launch.GetSecrets()
	// A container's files are removed from outside, once it is gone.
	if secrets == nil || a.contained {
		return
	}
	if err := a.dir.Scrub(a.launch.GetScratch()); err != nil {
		ending.Notes = append(ending.Notes, fmt.Sprintf("node %s could not remove all its files, which may hold secrets: %v", a.launch.GetNode(), err))
	}
	if slices.ContainsFunc(secrets.GetMasked(), func(secret string) bool { return strings.TrimSpace(secret) != "" && mask.TooShort(secret) }) {
		ending.Notes = append(ending.Notes, fmt.Sprintf("one of its secrets was not masked, as it has fewer than %d characters: choose a longer one", mask.Shortest))
	}
}

// maskWords hides secrets in what an ending says, as that quotes the job's programs.
func maskWords(ending *storev1.Ending, masker *mask.Masker) {
	ending.Explanation = masker.Message(ending.GetExplanation())
	for i, note := range ending.GetNotes() {
		ending.Notes[i] = masker.Message(note)
	}
}

// heldSecret is the note about results that later jobs will not get as they were.
func heldSecret(what string) string {
	return what + " held a secret, so later jobs get " + mask.Mask + " in its place: give those jobs the credential instead"
}
