package ansible

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
)

// printableSecrets gives the spellings that redaction.py tells Ansible of. It leaves out the secrets that the job is not
// given, such as its SSH key, as the job can read the list.
func printableSecrets(secrets *clusterv1.Secrets) (spellings []string) {
	if len(secrets.GetMasked()) == 0 {
		return nil
	}
	machine := secrets.GetMachine()
	given := slices.AppendSeq([]string{machine.GetLogin().GetPassword(), machine.GetBecomePassword()}, maps.Values(secrets.GetEnv()))
	for _, content := range secrets.GetFiles() {
		given = append(given, string(content))
	}
	all := strings.Join(given, "\x00")
	for _, secret := range secrets.GetMasked() {
		trimmed := strings.TrimSpace(secret)
		if strings.Contains(all, trimmed) || vars.Mentions(secrets.GetExtraVars(), trimmed) {
			spellings = append(spellings, mask.Spellings(secret)...)
		}
	}
	return spellings
}

// maskHostNames keeps the results sorted, and their names distinct.
func maskHostNames(results *storev1.HostResults, masker *mask.Masker) {
	if masker == nil {
		return
	}
	uses := map[string]int{}
	for _, host := range results.GetHosts() {
		masked := masker.Text(host.GetHostName())
		if uses[masked]++; uses[masked] > 1 {
			masked += fmt.Sprintf(" (%d)", uses[masked])
		}
		host.HostName = masked
	}
	slices.SortFunc(results.GetHosts(), func(a, b *outlastv1.HostResult) int { return cmp.Compare(a.GetHostName(), b.GetHostName()) })
}

// Mask rewrites the facts that hold a secret, and returns their hosts.
func (c FactChanges) Mask(masker *mask.Masker) (hosts []string, err error) {
	if masker == nil {
		return nil, nil
	}
	for _, host := range slices.Sorted(maps.Keys(c)) {
		content, err := os.ReadFile(c[host])
		if err != nil {
			return nil, err
		}
		name, facts, _ := bytes.Cut(content, []byte("\n"))
		if masked, found := masker.JSON(facts); found {
			if err := os.WriteFile(c[host], slices.Concat(name, []byte("\n"), masked), 0o600); err != nil {
				return nil, err
			}
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// MaskExport rewrites the variables that an inventory's sources have set, and reports whether any held a secret.
// The names of hosts and groups stay, as jobs would otherwise pass over them without a word.
func MaskExport(private string, masker *mask.Masker) (found bool, err error) {
	if masker == nil {
		return false, nil
	}
	path := filepath.Join(ExportFolder(private), exportFile)
	text, err := os.ReadFile(path)
	if err != nil || bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT;")) {
		return false, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return false, err
	}
	for _, group := range pairs(document.Content[0]) {
		for _, part := range pairs(group[1]) {
			if part[0].Value == "vars" {
				found = maskNode(part[1], masker) || found
				continue
			}
			for _, member := range pairs(part[1]) {
				found = maskNode(member[1], masker) || found
			}
		}
	}
	if !found {
		return false, nil
	}
	if text, err = yaml.Marshal(&document); err != nil {
		return false, err
	}
	return true, os.WriteFile(path, text, 0o600)
}

func pairs(mapping *yaml.Node) [][]*yaml.Node {
	return slices.Collect(slices.Chunk(mapping.Content, 2))
}

func maskNode(node *yaml.Node, masker *mask.Masker) (found bool) {
	for _, child := range node.Content {
		found = maskNode(child, masker) || found
	}
	if node.Kind != yaml.ScalarNode || node.Tag == "!vault" || node.Tag == "!!null" || node.Tag == "!!bool" {
		return found
	}
	masked := masker.Text(node.Value)
	if masked == node.Value {
		return false
	}
	node.Value, node.Style = masked, yaml.DoubleQuotedStyle
	if node.Tag != "!unsafe" {
		node.Tag = "!!str"
	}
	return true
}
