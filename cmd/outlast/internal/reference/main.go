// Reference writes docs/reference from the code, or prints the names that a release promises to keep.
//
//	buf build -o - | go run ./cmd/outlast/internal/reference docs/reference
//	go run ./cmd/outlast/internal/reference -surface
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outlast-run/outlast/cmd/outlast/internal/tree"
)

func main() {
	log.SetFlags(0)
	onlySurface := flag.Bool("surface", false, "print the public names, one to a line")
	flag.Parse()
	commands := commandsFrom(tree.New(""))
	var err error
	if *onlySurface {
		err = printSurface(commands)
	} else {
		err = writePages(flag.Arg(0), commands)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func writePages(dir string, commands []*cobra.Command) error {
	api, err := readAPI(os.Stdin)
	if err != nil {
		return err
	}
	for name, text := range map[string]string{
		"commands.md":          commandsPage(commands),
		"metrics.md":           metricsPage(),
		"manifests.md":         api.manifestsPage(),
		"agent-config.md":      api.agentConfigPage(),
		"manifest.schema.json": api.manifestSchema(),
		"agent.schema.json":    api.agentConfigSchema(),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// page is Markdown.
type page struct{ strings.Builder }

func newPage(title, source, introduction string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Generated from %s by `make generate`. DO NOT EDIT. -->\n\n# %s\n", source, title)
	p.block(introduction)
	return p
}

func (p *page) block(text string) {
	if text != "" {
		fmt.Fprintf(p, "\n%s\n", text)
	}
}

func (p *page) table(columns ...string) {
	p.WriteString("\n")
	p.row(columns...)
	p.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

var cell = strings.NewReplacer("|", `\|`, "\n", " ")

func (p *page) row(cells ...string) {
	for _, text := range cells {
		fmt.Fprintf(p, "| %s ", cell.Replace(text))
	}
	p.WriteString("|\n")
}

// quoted gives words as code, with commas between.
func quoted(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
