package chaos

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
)

// A project is a git repository whose every commit has its number in the file "version". Its branch
// "shaky" follows "main", but is missing at every third commit.
type project struct {
	site *site
	dir  string

	mu        sync.Mutex
	revisions []string
}

func newProject(s *site) *project {
	p := &project{site: s, dir: s.path("versioned")}
	s.write("versioned/version", "")
	p.git("init", "-q", "-b", "main")
	p.git("add", "version")
	p.commit()
	return p
}

func (p *project) commit() (version int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	version = len(p.revisions)
	p.site.write("versioned/version", fmt.Sprintln(version))
	p.git("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false", "commit", "-q", "-a", "-m", "Change")
	p.revisions = append(p.revisions, p.git("rev-parse", "HEAD"))
	if version%3 == 2 {
		p.git("update-ref", "-d", "refs/heads/shaky")
	} else {
		p.git("update-ref", "refs/heads/shaky", "HEAD")
	}
	return version
}

func (p *project) revision(version int) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.revisions[version]
}

func (p *project) git(args ...string) string {
	output, err := exec.Command("git", append([]string{"-C", p.dir}, args...)...).CombinedOutput()
	require.NoError(p.site.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}
