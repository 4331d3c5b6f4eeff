package ansible

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

// ExportFolder is where an update that succeeded has left its inventory, if it was asked to.
func ExportFolder(private string) string { return filepath.Join(private, "export") }

// inventoryUpdate returns a command line on which the plugin does the rest. It names an empty
// inventory, so that the plugin is in place before the true one is read.
func (r *run) inventoryUpdate(update *clusterv1.InventoryUpdate) ([]string, error) {
	sources, err := r.placeInventory(update.GetInventory())
	if err != nil {
		return nil, err
	}
	empty, err := r.write("empty/"+exportFile, []byte("all: {}\n"))
	if err != nil {
		return nil, err
	}
	r.order = pluginOrder{Update: true, Sources: sources, Export: update.GetExport()}
	if construction := update.GetConstruction(); construction != nil {
		if err := r.placeConstruction(construction); err != nil {
			return nil, err
		}
		if len(sources) == 0 {
			r.order.Sources = []string{empty}
		}
	}
	r.addInventoryPlugin()

	// Ansible stops at once if it cannot get a password, needed or not. The plugin loads those that it can.
	password, err := r.write("stand-in-password", []byte(r.token))
	if err == nil {
		password, err = filepath.Rel(r.Project, password) // the list would split the data folder's path at a comma or @
	}
	r.own["ANSIBLE_VAULT_PASSWORD_FILE"], r.own["ANSIBLE_VAULT_IDENTITY_LIST"], r.own["ANSIBLE_ASK_VAULT_PASS"] = password, password, "0"
	return []string{"ansible-inventory", "--graph", "--playbook-dir=" + r.Project, "--inventory=" + empty, r.variables}, err
}

func (r *run) placeConstruction(construction *clusterv1.Construction) error {
	r.order.Construct, r.order.Limit = true, construction.GetLimit()
	if err := checkLimit(r.order.Limit); err != nil {
		return err
	}
	given, err := vars.Parse(construction.GetSourceVars())
	if err != nil {
		return fmt.Errorf("read the inventory's source_vars: %w", err)
	}
	settings := struct{ Plugin string }{"constructed"}
	if err := json.Unmarshal(given.JSON(), &settings); err != nil || settings.Plugin != "constructed" && settings.Plugin != "ansible.builtin.constructed" {
		return errors.New("the inventory's source_vars name another plugin than `constructed`: leave `plugin` out, or make that plugin a source")
	}
	// As in AWX, the rules see the inputs' group_vars and host_vars.
	defaults, _ := vars.Parse("use_vars_plugins: true")
	fixed, _ := vars.Parse("plugin: constructed")
	_, err = r.write("source_vars.yml", defaults.Merge(given).Merge(fixed).AnsibleFile())
	return err
}
