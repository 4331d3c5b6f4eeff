package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const repository = "../../../../"

func validator(t *testing.T, name string) func(text string) error {
	compiled, err := jsonschema.NewCompiler().Compile(repository + "docs/reference/" + name)
	require.NoError(t, err)
	return func(text string) error {
		for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
			var document any
			if err := documents.Decode(&document); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := compiled.Validate(document); err != nil {
				return err
			}
		}
	}
}

var (
	yamlBlock  = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	isManifest = regexp.MustCompile(`(?m)^kind: [A-Z]`)
)

func TestTheSchemaTakesEveryManifestOfTheManual(t *testing.T) {
	validate, seen := validator(t, "manifest.schema.json"), 0
	for _, pattern := range []string{"examples/*.yaml", "examples/*/*.yaml", "examples/*/*.md", "docs/*.md"} {
		paths, err := filepath.Glob(repository + pattern)
		require.NoError(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			texts := []string{string(content)}
			if strings.HasSuffix(path, ".md") {
				texts = nil
				for _, block := range yamlBlock.FindAllStringSubmatch(string(content), -1) {
					texts = append(texts, block[1])
				}
			}
			for _, text := range texts {
				if isManifest.MatchString(text) {
					seen++
					assert.NoError(t, validate(text), path)
				}
			}
		}
	}
	assert.Greater(t, seen, 30)
}

func TestTheSchemasFindMistakes(t *testing.T) {
	validate := validator(t, "manifest.schema.json")
	for text, want := range map[string]string{
		`{name: a}`:                                     "missing property 'kind'",
		`{kind: JobTemplte, name: a}`:                   "must be one of",
		`{kind: Lock}`:                                  "missing property 'name'",
		`[{kind: Lock, name: a, playbook: b}]`:          "'playbook' not allowed",
		`{kind: JobTemplate, name: a, command: ls}`:     "want null or array",
		`{kind: JobTemplate, name: a, timeout: soon}`:   "does not match",
		`{kind: JobTemplate, name: a, diff_mode: sure}`: "does not match",
		`{kind: WorkflowTemplate, name: a, nodes: [{id: b, success_node: [c]}]}`: "'success_node' not allowed",
		`{kind: Credential, name: a, inputs: {password: {file: f, env: E}}}`:     "maxProperties",
	} {
		assert.ErrorContains(t, validate(text), want, text)
	}

	validate = validator(t, "agent.schema.json")
	assert.NoError(t, validate(`{labels: {zone: eu}, hooks: [{name: disk, command: [df], period: 5m, mode: one_shot}]}`))
	assert.ErrorContains(t, validate(`{hooks: [{name: disk, mode: often}]}`), "must be one of")
}
