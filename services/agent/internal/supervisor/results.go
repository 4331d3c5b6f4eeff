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
func (j *job) addResults(ending *storev1.Ending, verdict ansible.Verdict) {
	switch kind := j.launch.GetKind(); {
	case kind == storev1.SupervisorLaunch_playbook:
		j.addPlaybookResults(ending, verdict)
	case kind == storev1.SupervisorLaunch_inventory_update && ending.GetStatus() == outlastv1.JobStatus_successful:
		var err error
		if ending.Fetched, err = j.keepInventory(ending, verdict); err != nil {
			ending.Status, ending.Explanation = outlastv1.JobStatus_error, fmt.Sprintf("node %s could not save the inventory: %v", j.launch.GetNode(), err)
		}
	}
}

// addPlaybookResults leaves the status alone: the work on the hosts is done, whatever is lost here.
func (j *job) addPlaybookResults(ending *storev1.Ending, verdict ansible.Verdict) {
	ending.Notes = append(ending.Notes, verdict.Notes...)
	noteLoss := func(what string, err error) {
		if err != nil {
			ending.Notes = append(ending.Notes, fmt.Sprintf("node %s could not save its %s: %v", j.launch.GetNode(), what, err))
		}
	}
	var err error
	ending.HostResults, err = j.keepMessage(verdict.HostResults)
	noteLoss("results per host", err)
	if verdict.Listing != nil {
		ending.Fetched, err = j.keepListing(verdict)
		noteLoss("list of hosts", err)
	}
	noteLoss("facts", j.addFacts(ending))
}

func (j *job) addFacts(ending *storev1.Ending) error {
	changes, notes, err := ansible.FindFactChanges(j.dir.Ansible())
	if ending.Notes = append(ending.Notes, notes...); len(changes) == 0 {
		return err
	}
	masked, err := changes.Mask(j.masker)
	if err != nil {
		return err
	}
	if len(masked) > 0 {
		ending.Notes = append(ending.Notes, heldSecret(fmt.Sprintf("the facts of %d of its hosts, such as %s,", len(masked), masked[0])))
	}
	ending.Facts, err = j.dir.Keep(changes.Write)
	return err
}

func (j *job) keepInventory(ending *storev1.Ending, verdict ansible.Verdict) (*storev1.Fetched, error) {
	if verdict.Listing == nil {
		return nil, errors.New("ansible-inventory did not load Outlast's plugin: see that no wrapper of it changes the ANSIBLE_INVENTORY_* variables")
	}
	fetched, err := j.keepListing(verdict)
	if err != nil {
		return nil, err
	}
	export := ansible.ExportFolder(j.dir.Ansible())
	if _, err := os.Stat(export); errors.Is(err, fs.ErrNotExist) {
		return fetched, nil
	}
	if masked, err := ansible.MaskExport(j.dir.Ansible(), j.masker); err != nil {
		return nil, err
	} else if masked {
		ending.Notes = append(ending.Notes, heldSecret("the inventory's variables"))
	}
	if fetched.Archive, err = j.dir.Keep(func(w io.Writer) error { return archive.Pack(w, export) }); err != nil {
		return nil, err
	}
	return fetched, nil
}

func (j *job) keepListing(verdict ansible.Verdict) (*storev1.Fetched, error) {
	hosts, err := j.keepMessage(verdict.Listing)
	if err != nil {
		return nil, err
	}
	return &storev1.Fetched{Hosts: hosts, Volatile: verdict.Volatile}, nil
}

func (j *job) keepMessage(message proto.Message) (*storev1.Content, error) {
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	return j.dir.KeepContent(data)
}
