// Package image knows the names of container images, so that an apply refuses what a node would.
package image

import (
	"fmt"
	"regexp"
)

const maxBytes = 512

// form is [HOST[:PORT]/]PATH[:TAG][@DIGEST]. It leaves out options, and podman's ways to name a
// file of the node, such as oci-archive:/path.
var form = regexp.MustCompile(`^((\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d+)?/)?\w[\w.-]*(/\w[\w.-]*)*(:\w[\w.-]*)?(@\w+:[0-9a-fA-F]+)?$`)

// Check fails for what is not the name of an image in a registry or in an engine's store.
func Check(name string) error {
	if len(name) > maxBytes || !form.MatchString(name) {
		return fmt.Errorf("%.80q is not the name of an image; give one of up to %d bytes, such as registry.example.com/team/ansible:2.18", name, maxBytes)
	}
	return nil
}
