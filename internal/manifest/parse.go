package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/outlast-run/outlast/internal/vars"
)

// A parsed file is a list of documents, none of them empty.
type parsed struct {
	documents []*yaml.Node
	// json holds the text of each object if the file is JSON, whose numbers are not YAML's.
	json map[*yaml.Node][]byte
	// bangs holds where a YAML file has "! ". At the start of a value it leaves no trace in the node.
	bangs map[position]bool
}

type position struct {
	line, column int
}

type syntaxError struct {
	line    int
	message string
}

func parse(text []byte) (parsed, *syntaxError) {
	file, line := parsed{bangs: map[position]bool{}}, 0
	for content := range bytes.Lines(text) {
		if line++; !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			return parsed{}, &syntaxError{line, "this line is not UTF-8 text; save the file as UTF-8"}
		}
		column := 1
		for before := range bytes.SplitSeq(content, []byte("! ")) {
			column += utf8.RuneCount(before)
			if content = content[len(before):]; len(content) > 0 {
				file.bangs[position{line, column}] = true
				content, column = content[2:], column+2
			}
		}
	}
	roots, ok := parseJSON(text, &file)
	if !ok {
		for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
			var root yaml.Node
			if err := stream.Decode(&root); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return parsed{}, explainSyntax(err, text)
			}
			roots = append(roots, root.Content...)
		}
	}
	for _, root := range roots {
		if root.Kind == yaml.SequenceNode {
			file.documents = append(file.documents, root.Content...)
		} else if !isNull(root) {
			file.documents = append(file.documents, root)
		}
	}
	return file, nil
}

var (
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// For these the library names the line before the one where the faulty collection starts.
	grammarError  = regexp.MustCompile(`^did not find expected (key|node content|'-'|<document start>)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

var bareCondition = regexp.MustCompile(`(?m)^[ -]*(when|require|start): +(!.* (&&|\|\|) |"([^"\\\n]|\\.)*" *[^\s#,}])`)

func explainSyntax(err error, text []byte) *syntaxError {
	const invalid = "not valid YAML or JSON: "
	if slip := vars.FindSlip(string(text)); slip != nil {
		return &syntaxError{slip.Line, invalid + slip.Cause + "; " + slip.Remedy}
	}
	if at := bareCondition.FindIndex(text); at != nil {
		return &syntaxError{
			1 + bytes.Count(text[:at[0]], []byte("\n")),
			invalid + `this condition starts with ! or ", which mean something else to YAML; put all of it in single quotes`,
		}
	}
	match := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1])
	cause, remedy := match[2], "check the indentation, quotes and brackets from here on"
	switch {
	case strings.HasPrefix(cause, "did not find expected ','"):
		line, remedy = line+1, "close each bracket from here on, and within them quote text that holds a bracket or ?"
	case grammarError.MatchString(cause):
		line++
	case strings.Contains(cause, "tab character"), strings.Contains(cause, "cannot start any token"):
		line, remedy = max(line, 1), "indent with spaces, not tabs, and quote text that starts with @, ` or %"
	case strings.Contains(cause, "mapping values are not allowed"):
		line, remedy = max(line, 1), `check the indentation, and quote text that holds ": "`
	case unknownAnchor.MatchString(cause):
		// The library quotes the name, which may be a password that starts with *.
		before, _, _ := bytes.Cut(text, []byte("*"+unknownAnchor.FindStringSubmatch(cause)[1]))
		line, cause = 1+bytes.Count(before, []byte("\n")), "an alias names no anchor"
		fallthrough
	case strings.Contains(cause, "anchor"), strings.Contains(cause, "alphabetic or numeric"):
		remedy = "define an anchor before its alias, and quote text that starts with * or &"
	}
	return &syntaxError{line, invalid + cause + "; " + remedy}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

// An expansion measures nodes as if each alias were written out, without writing any out. It holds
// the sizes of the anchors that it has met.
type expansion map[*yaml.Node]int

// of returns a size that is never more than the text would take, and stops counting past maxSize.
func (e expansion) of(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if size, ok := e[node]; ok {
		return size
	}
	if node.Anchor != "" {
		e[node] = maxSize + 1 // what an alias inside its own anchor finds
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		size = min(size+e.of(child), maxSize+1)
	}
	if node.Anchor != "" {
		e[node] = size
	}
	return size
}
