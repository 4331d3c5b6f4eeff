package vars

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Unlike Ansible's parser, the library ends unquoted text at a question mark inside brackets, as in
// [http://host?page=2]. Such marks get past it as a character that Unicode keeps for internal use.
const hiddenQuestionMark = "\ufdd0"

var questionMarksInWord = regexp.MustCompile(`[^\s\[{,?]\?+`)

func parseYAML(text string) (*yaml.Node, *SyntaxError) {
	root, err := parseDocument(text)
	if err == nil || !strings.Contains(text, "?") || strings.Contains(text, hiddenQuestionMark) {
		return root, err
	}
	root, err = parseDocument(questionMarksInWord.ReplaceAllStringFunc(text, strings.NewReplacer("?", hiddenQuestionMark).Replace))
	if err == nil {
		showQuestionMarks(root)
	}
	return root, err
}

func showQuestionMarks(n *yaml.Node) {
	n.Value = strings.ReplaceAll(n.Value, hiddenQuestionMark, "?")
	for _, child := range n.Content {
		showQuestionMarks(child)
	}
}

// parseDocument returns the root of the one document that has content, or else a null.
func parseDocument(text string) (*yaml.Node, *SyntaxError) {
	isBlank := func(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == "" }
	root := &yaml.Node{Kind: yaml.ScalarNode}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainYAML(text, err)
		case isBlank(root):
			root = document.Content[0]
		case !isBlank(document.Content[0]):
			return nil, &SyntaxError{Line: document.Line, Cause: "a second YAML document starts", Remedy: "remove the --- to join the two"}
		}
	}
}

// The library's errors are only text.
var (
	yamlMessage   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	// For these it counts lines from 0, and may name the line where the enclosing block starts.
	structureProblem = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

func explainYAML(text string, err error) *SyntaxError {
	if slip := FindSlip(text); slip != nil {
		return slip
	}
	m := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	problem := m[2]
	remedy := "check the indentation, and put text that holds a colon or starts with a sign in quotes"
	switch anchor := unknownAnchor.FindStringSubmatch(problem); {
	case anchor != nil:
		line = lineOf(text, max(0, strings.Index(text, "*"+anchor[1])))
		problem, remedy = "an alias has no anchor before it", "define the anchor first, or put text that starts with * in quotes"
	case structureProblem.MatchString(problem):
		line++
		remedy = "check the indentation, brackets and quotes from this line on"
	case strings.Contains(problem, "control characters"):
		line = lineOf(text, max(0, strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })))
		remedy = `write them as escapes in double quotes, such as "\e"`
	case strings.Contains(problem, "escape"):
		remedy = `write a backslash as \\, or use single quotes`
	case strings.Contains(problem, "end of stream"):
		remedy = "close the quote"
	case strings.Contains(problem, "tab character"), strings.Contains(problem, "cannot start any token"):
		remedy = "indent with spaces, and put text that starts with @, % or ` in quotes"
	}
	return &SyntaxError{Line: max(line, 1), Cause: "this is not valid YAML: " + problem, Remedy: remedy}
}
