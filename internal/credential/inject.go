package credential

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/outlast-run/outlast/internal/credential/internal/jinja"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxEnvEntry is Linux's limit, less room for the path of a file.
const maxEnvEntry = 124 << 10

var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"([^"\\]|\\.)*"`) })

// injected is what a type's injectors make of some inputs.
type injected struct {
	env       map[string]string
	variables vars.Set
	// files are by the end of their keys: "" or ".NAME".
	files map[string]string
	// derived are the other forms that secrets have taken.
	derived []string
}

// inject renders a type's injectors. pathOf gives the path of a file.
func inject(t *outlastv1.CredentialType, inputs map[string]input, pathOf func(label string) string, fail Fail) injected {
	injectors := t.GetInjectors()
	scope := &jinja.Scope{Names: map[string]jinja.Value{}}
	for _, field := range t.GetInputs().GetFields() {
		scope.Names[field.GetId()] = inputs[field.GetId()].valueFor(field)
	}
	for key := range injectors.GetFile() {
		label := strings.TrimPrefix(key, "template")
		path := jinja.Text(pathOf(label), false)
		scope.Names["tower.filename"+label], scope.Names["awx.filename"+label] = path, path
	}
	render := func(field, template string) (string, bool) {
		text, omit, err := scope.Render(template)
		if err != nil {
			fail("injectors."+field, "%v", err)
		} else if !strings.HasPrefix(field, "file.") && (!utf8.ValidString(text) || strings.ContainsRune(text, 0)) {
			fail("injectors."+field, "makes binary data, which only a file can hold; inject a file, and its path here")
		}
		return text, omit
	}

	result := injected{env: map[string]string{}, files: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(injectors.GetFile())) {
		result.files[strings.TrimPrefix(key, "template")], _ = render("file."+key, injectors.File[key])
	}
	var err error
	if result.variables, err = renderVariables(injectors.GetExtraVars(), func(template string) string {
		text, _ := render("extra_vars", template)
		return text
	}); err != nil {
		fail("injectors.extra_vars", "%v", err)
	}
	scope.Names["omit"] = jinja.Omit
	for _, name := range slices.Sorted(maps.Keys(injectors.GetEnv())) {
		if text, omit := render("env."+name, injectors.Env[name]); len(name)+len(text) > maxEnvEntry {
			fail("injectors.env."+name, "is past Linux's limit of about 128 KiB for an environment variable; inject a file, and its path here")
		} else if !omit {
			result.env[name] = text
		}
	}
	result.derived = scope.Derived
	return result
}

func (in input) valueFor(field *outlastv1.CredentialField) jinja.Value {
	switch {
	case field.GetType() == outlastv1.CredentialField_boolean:
		return jinja.Bool(in.text == "true")
	case in.text == "":
		return jinja.Value{}
	}
	return jinja.Text(in.text, in.secret)
}

// renderVariables takes each string at any depth for a template, keys too, as AWX does. Ansible evaluates none of the results.
func renderVariables(text string, render func(string) string) (vars.Set, error) {
	templates, err := vars.Parse(text)
	if err != nil || templates.Len() == 0 {
		return vars.Set{}, err
	}
	rendered := jsonString().ReplaceAllFunc(templates.JSON(), func(quoted []byte) []byte {
		var template string
		// Neither fails for a string.
		_ = json.Unmarshal(quoted, &template)
		quoted, _ = json.Marshal(render(template))
		return quoted
	})
	variables, err := vars.Parse(string(rendered))
	return variables.Literal(), err
}
