package chaos

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/stretchr/testify/require"
)

// A project is a git repository whose every commit has its number in the file "version".
type project struct {
	site      *site
	dir       string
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

func (p *project) commit() {
	p.site.write("versioned/version", fmt.Sprintln(len(p.revisions)))
	p.git("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false", "commit", "-q", "-a", "-m", "Change")
	p.revisions = append(p.revisions, p.git("rev-parse", "HEAD"))
}

func (p *project) git(args ...string) string {
	output, err := exec.Command("git", append([]string{"-C", p.dir}, args...)...).CombinedOutput()
	require.NoError(p.site.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}
