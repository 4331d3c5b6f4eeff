//go:build linux

package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/outlast-run/outlast/services/agent/internal/environ"
)

// ErrPrivate is in the error for an image that the node has only through another job's login.
var ErrPrivate = errors.New("the node's copy was pulled with a login, and serves only jobs that can pull it too")

const unfinishedPrefix = "pull-"

// A Pull is how one job may get its image.
type Pull struct {
	Image string
	// Auth is a config.json with the job's login, or empty for the engine's own. It lies in AuthFolder during the pull.
	Auth          []byte
	AuthFolder    string
	SkipTLSVerify bool
	// Private is the folder that has an empty file for each image which a job's login has pulled, and a file with the
	// image's name for each such pull that has not been seen to its end.
	Private string
}

// Provide pulls an image unless the engine has it, and any job may use it.
func (e Engine) Provide(ctx context.Context, p Pull) (pulled bool, err error) {
	mark, absent := e.privateMark(ctx, p)
	if absent != nil {
		if _, err := e.ask(ctx, "ps", "--quiet"); err != nil {
			return false, fmt.Errorf("%w (%w)", ErrUnusable, err)
		}
	} else if !e.isPrivate(ctx, p, mark) {
		return false, nil
	}
	if len(p.Auth) > 0 {
		err = e.pullWithLogin(ctx, p)
	} else if _, err = e.output(ctx, "pull", "--quiet", "--", p.Image); err != nil && absent == nil {
		err = fmt.Errorf("%w; %w", err, ErrPrivate)
	}
	return err == nil, err
}

// privateMark fails if the engine lacks the image. It goes by the id, as an image has many names.
func (e Engine) privateMark(ctx context.Context, p Pull) (path string, err error) {
	id, err := e.ask(ctx, "image", "inspect", "--format={{.Id}}", "--", p.Image)
	return filepath.Join(p.Private, "id-"+filepath.Base(strings.TrimPrefix(id, "sha256:"))), err
}

// isPrivate looks at the unfinished pulls first, as each leaves its mark before it ceases to be one.
func (e Engine) isPrivate(ctx context.Context, p Pull, mark string) bool {
	for image := range unfinishedPulls(p.Private) {
		if image == p.Image {
			return true
		}
		if theirs, absent := e.privateMark(ctx, Pull{Image: image, Private: p.Private}); absent == nil && theirs == mark {
			return true
		}
	}
	_, err := os.Lstat(mark)
	return !errors.Is(err, fs.ErrNotExist)
}

// unfinishedPulls returns the paths of their files, by image.
func unfinishedPulls(private string) map[string][]string {
	pulls := map[string][]string{}
	entries, _ := os.ReadDir(private) // the first pull with a login makes it
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), unfinishedPrefix) {
			continue
		}
		path := filepath.Join(private, entry.Name())
		if image, _ := os.ReadFile(path); len(image) > 0 { // otherwise it has just ended, or not begun
			pulls[string(image)] = append(pulls[string(image)], path)
		}
	}
	return pulls
}

func (e Engine) pullWithLogin(ctx context.Context, p Pull) error {
	if err := errors.Join(os.MkdirAll(p.AuthFolder, 0o700), os.MkdirAll(p.Private, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(p.AuthFolder)
	file := filepath.Join(p.AuthFolder, "config.json")
	args := []string{"pull", "--quiet", "--authfile=" + file}
	if e.Kind == Docker {
		args, p.Auth = []string{"--config=" + p.AuthFolder, "pull", "--quiet"}, e.withDockerContext(p.Auth, p.AuthFolder)
	} else if p.SkipTLSVerify {
		args = append(args, "--tls-verify=false")
	}
	if err := os.WriteFile(file, p.Auth, 0o600); err != nil {
		return err
	}
	// The image may arrive though this process does not live to mark it.
	unfinished := filepath.Join(p.Private, unfinishedPrefix+rand.Text())
	if err := os.WriteFile(unfinished, []byte(p.Image), 0o600); err != nil {
		return err
	}
	if _, err := e.output(ctx, append(args, "--", p.Image)...); err != nil {
		// A pull that was cut short may yet bring an image. After any other, the mark can take the file's place.
		if mark, absent := e.privateMark(ctx, p); ctx.Err() == nil && (absent != nil || os.WriteFile(mark, nil, 0o600) == nil) {
			_ = os.Remove(unfinished) // if it stays, it errs on the safe side
		}
		return err
	}
	// The image is there now, even if the job has just been canceled.
	mark, err := e.privateMark(context.WithoutCancel(ctx), p)
	if err != nil {
		return err
	}
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	for _, path := range unfinishedPulls(p.Private)[p.Image] {
		_ = os.Remove(path) // another job's pull may have done so
	}
	return nil
}

// withDockerContext carries over which daemon docker talks to, which it keeps beside its logins.
func (e Engine) withDockerContext(auth []byte, folder string) []byte {
	own := environ.Get(e.Env, "DOCKER_CONFIG")
	if own == "" {
		own = filepath.Join(environ.Get(e.Env, "HOME"), ".docker")
	}
	_ = os.Symlink(filepath.Join(own, "contexts"), filepath.Join(folder, "contexts")) // docker says if it misses one
	var theirs, ours map[string]json.RawMessage
	text, _ := os.ReadFile(filepath.Join(own, "config.json")) // without one, it has the default context
	if json.Unmarshal(text, &theirs) != nil || theirs["currentContext"] == nil || json.Unmarshal(auth, &ours) != nil {
		return auth
	}
	ours["currentContext"] = theirs["currentContext"]
	auth, _ = json.Marshal(ours) // It has just been decoded.
	return auth
}
