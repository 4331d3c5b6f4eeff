package main

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func prose(t *testing.T, path string) string { return fenced.ReplaceAllString(read(t, path), "") }

// anchorsIn names a page's headings as GitHub does.
func anchorsIn(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		anchors = append(anchors, name)
	}
	return anchors
}

func pagesOfTheManual(t *testing.T) (pages []string) {
	for _, root := range []string{"README.md", "CONTRIBUTING.md", "docs", "examples", "test/README.md"} {
		require.NoError(t, filepath.WalkDir(repository+root, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".md" {
				pages = append(pages, path)
			}
			return err
		}))
	}
	return pages
}

func TestEveryLinkOfTheManualResolves(t *testing.T) {
	seen := 0
	for _, page := range pagesOfTheManual(t) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			where := strings.TrimPrefix(page, repository) + " links to " + match[1]
			to, err := url.Parse(match[1])
			if !assert.NoError(t, err, where) || to.IsAbs() {
				continue
			}
			seen++
			target := page
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(page), to.Path)
			}
			info, err := os.Stat(target)
			if !assert.NoError(t, err, where) || to.Fragment == "" {
				continue
			}
			if info.IsDir() {
				target = filepath.Join(target, "README.md")
			}
			assert.Contains(t, anchorsIn(prose(t, target)), to.Fragment, where)
		}
	}
	assert.Greater(t, seen, 300)
}
