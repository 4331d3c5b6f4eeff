// Package registry words logins for image registries as docker, podman and Kubernetes all read them.
package registry

import (
	"encoding/json"
	"strings"

	"github.com/outlast-run/outlast/internal/credential"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// hub is Docker Hub's key among logins.
const hub = "https://index.docker.io/v1/"

func keyOf(address string) string {
	if host := credential.RegistryHost(address); host != credential.DockerHub {
		return host
	}
	return hub
}

// LoginFor returns the first login for an image's registry, or nil.
func LoginFor(image string, logins []*clusterv1.RegistryLogin) *clusterv1.RegistryLogin {
	for _, login := range logins {
		if credential.RegistryHost(login.GetHost()) == credential.RegistryOf(image) {
			return login
		}
	}
	return nil
}

// Auth is the content of a config.json that holds one login.
func Auth(login *clusterv1.RegistryLogin) []byte {
	type entry struct {
		Auth []byte `json:"auth"`
	}
	pair := login.GetUsername() + ":" + strings.TrimRight(login.GetPassword(), "\r\n")
	encoded, _ := json.Marshal(map[string]map[string]entry{"auths": {keyOf(login.GetHost()): {[]byte(pair)}}}) // Strings always encode.
	return encoded
}
