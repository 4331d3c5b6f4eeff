package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/outlast-run/outlast/internal/metrics"
)

// printSurface lists what `buf breaking` cannot see. A later release must print each line too.
func printSurface(commands []*cobra.Command) error {
	lines, err := routes()
	if err != nil {
		return err
	}
	names, err := goNames("pkg/client")
	if err != nil {
		return err
	}
	lines = append(lines, names...)
	for _, command := range commands {
		lines = append(lines, spellings(command)...)
	}
	for _, series := range metrics.All {
		lines = append(lines, fmt.Sprintf("metric %s %s", series.Name, series.Type))
		for _, label := range series.Labels {
			lines = append(lines, fmt.Sprintf("metric %s {%s}", series.Name, label))
		}
	}
	slices.Sort(lines)
	_, err = fmt.Println(strings.Join(slices.Compact(lines), "\n"))
	return err
}

func spellings(command *cobra.Command) []string {
	path := command.CommandPath()
	lines := []string{path}
	for _, alias := range command.Aliases {
		lines = append(lines, command.Parent().CommandPath()+" "+alias)
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if lines = append(lines, path+" --"+flag.Name); flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s -%s", path, flag.Name, flag.Shorthand))
		}
	})
	return lines
}

func routes() (lines []string, err error) {
	text, err := os.ReadFile("proto/outlast/v1/http.yaml")
	if err != nil {
		return nil, err
	}
	var service struct {
		HTTP struct{ Rules []map[string]string }
	}
	if err := yaml.Unmarshal(text, &service); err != nil {
		return nil, err
	}
	for _, rule := range service.HTTP.Rules {
		for _, method := range []string{"get", "post", "put", "patch", "delete"} {
			if path := rule[method]; path != "" {
				lines = append(lines, fmt.Sprintf("route %s %s %s body=%s answer=%s", strings.ToUpper(method), path, rule["selector"], rule["body"], rule["response_body"]))
			}
		}
	}
	return lines, nil
}

// goNames lists a package's exported functions and fields, with their types.
func goNames(dir string) (lines []string, err error) {
	paths, _ := filepath.Glob(dir + "/*.go")
	add := func(owner string, name *ast.Ident, kind ast.Expr) {
		if name.IsExported() && ast.IsExported(owner) {
			lines = append(lines, fmt.Sprintf("go %s %s.%s %s", dir, owner, name, goType(kind)))
		}
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				owner := "Package"
				if node.Recv != nil {
					owner = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
				}
				add(owner, node.Name, node.Type)
			case *ast.TypeSpec:
				if record, ok := node.Type.(*ast.StructType); ok {
					for _, field := range record.Fields.List {
						for _, name := range field.Names {
							add(node.Name.Name, name, field.Type)
						}
					}
				}
			}
		}
	}
	return lines, nil
}

// goType leaves out the names of parameters and results, which no caller can depend on.
func goType(kind ast.Expr) string {
	for node := range ast.Preorder(kind) {
		if function, ok := node.(*ast.FuncType); ok {
			function.Params, function.Results = unnamed(function.Params), unnamed(function.Results)
		}
	}
	return types.ExprString(kind)
}

func unnamed(fields *ast.FieldList) *ast.FieldList {
	if fields == nil {
		return nil
	}
	bare := &ast.FieldList{}
	for _, field := range fields.List {
		bare.List = append(bare.List, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
	}
	return bare
}
