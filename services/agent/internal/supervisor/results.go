//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/archive"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
)

// addResults puts what Ansible found into the ending: a playbook's however it ended, and an
// inventory update's if it succeeded.
func (a *attempt) addResults(ending *storev1.Ending, verdict ansible.Verdict) {
	switch kind := a.launch.GetKind(); {
	case kind == storev1.SupervisorLaunch_playbook:
		a.addPlaybookResults(ending, verdict)
	case kind == storev1.SupervisorLaunch_inventory_update && ending.GetStatus() == outlastv1.JobStatus_successful:
		var err error
		if ending.Fetched, err = a.keepInventory(ending, verdict); err != nil {
			ending.Status, ending.Explanation = outlastv1.JobStatus_error, fmt.Sprintf("node %s could not save the inventory: %v", a.launch.GetNode(), err)
		}
	}
}

// addPlaybookResults leaves the status alone: the work on the hosts is done, whatever is lost here.
func (a *attempt) addPlaybookResults(ending *storev1.Ending, verdict ansible.Verdict) {
	ending.Notes = append(ending.Notes, verdict.Notes...)
	noteLoss := func(what string, err error) {
		if err != nil {
			ending.Notes = append(ending.Notes, fmt.Sprintf("node %s could not save its %s: %v", a.launch.GetNode(), what, err))
		}
	}
	var err error
	ending.HostResults, err = a.keepMessage(verdict.HostResults)
	noteLoss("results per host", err)
	if verdict.Listing != nil {
		ending.Fetched, err = a.keepListing(verdict)
		noteLoss("list of hosts", err)
	}
	noteLoss("facts", a.addFacts(ending))
}

func (a *attempt) addFacts(ending *storev1.Ending) error {
	changes, notes, err := ansible.FindFactChanges(a.dir.Ansible())
	if ending.Notes = append(ending.Notes, notes...); len(changes) == 0 {
		return err
	}
	masked, err := changes.Mask(a.masker)
	if err != nil {
		return err
	}
	if len(masked) > 0 {
		ending.Notes = append(ending.Notes, heldSecret(fmt.Sprintf("the facts of %d of its hosts, such as %s,", len(masked), masked[0])))
	}
	ending.Facts, err = a.dir.Keep(changes.Write)
	return err
}

func (a *attempt) keepInventory(ending *storev1.Ending, verdict ansible.Verdict) (*storev1.Fetched, error) {
	if verdict.Listing == nil {
		return nil, errors.New("ansible-inventory did not load Outlast's plugin: see that no wrapper of it changes the ANSIBLE_INVENTORY_* variables")
	}
	fetched, err := a.keepListing(verdict)
	if err != nil {
		return nil, err
	}
	export := ansible.ExportFolder(a.dir.Ansible())
	if _, err := os.Stat(export); errors.Is(err, fs.ErrNotExist) {
		return fetched, nil
	}
	if masked, err := ansible.MaskExport(a.dir.Ansible(), a.masker); err != nil {
		return nil, err
	} else if masked {
		ending.Notes = append(ending.Notes, heldSecret("the inventory's variables"))
	}
	if fetched.Archive, err = a.dir.Keep(func(w io.Writer) error { return archive.Pack(w, export) }); err != nil {
		return nil, err
	}
	return fetched, nil
}

func (a *attempt) keepListing(verdict ansible.Verdict) (*storev1.Fetched, error) {
	hosts, err := a.keepMessage(verdict.Listing)
	if err != nil {
		return nil, err
	}
	return &storev1.Fetched{Hosts: hosts, Volatile: verdict.Volatile}, nil
}

func (a *attempt) keepMessage(message proto.Message) (*storev1.Content, error) {
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	return a.dir.KeepContent(data)
}
