package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

func TestALoginGoesOnlyToItsRegistry(t *testing.T) {
	logins := []*clusterv1.RegistryLogin{
		{Host: "https://Quay.io/v2/", Username: "quay"}, {Host: "localhost:5000", Username: "local"}, {Host: "docker.io", Username: "hub"},
	}
	for image, want := range map[string]string{
		"quay.io/ops/ee:1": "quay", "quay.io.example.com/ee": "", "example.com/quay.io/ee": "", "quay.io:444/ee": "",
		"localhost:5000/ee": "local", "localhost/ee": "", "debian:12": "hub", "ops/ee": "hub", "index.docker.io/ops/ee": "hub",
	} {
		assert.Equal(t, want, LoginFor(image, logins).GetUsername(), image)
	}
	assert.JSONEq(t, `{"auths": {"https://index.docker.io/v1/": {"auth": "aHViOg=="}}}`, string(Auth(logins[2])))
}
