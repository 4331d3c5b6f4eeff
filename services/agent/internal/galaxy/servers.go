package galaxy

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
)

// ServerEnv returns the variables under which Install uses these servers, and no other. What they answer is cached in private.
func ServerEnv(servers []*clusterv1.GalaxyServer, private string) (env []string) {
	if len(servers) == 0 {
		return nil
	}
	// Under a name that it knew, the project's ansible.cfg could add an auth_url, and so be sent the token.
	unknown := rand.Text()[:10]
	var names []string
	for i, server := range servers {
		name := fmt.Sprintf("CREDENTIAL%d_%s", i+1, unknown)
		names = append(names, strings.ToLower(name))
		for _, setting := range [][2]string{{"URL", server.GetUrl()}, {"AUTH_URL", server.GetAuthUrl()}, {"TOKEN", server.GetToken()}} {
			if value := strings.TrimSpace(setting[1]); value != "" {
				env = append(env, fmt.Sprintf("ANSIBLE_GALAXY_SERVER_%s_%s=%s", name, setting[0], value))
			}
		}
	}
	return append(env, "ANSIBLE_GALAXY_SERVER_LIST="+strings.Join(names, ","), "ANSIBLE_GALAXY_CACHE_DIR="+filepath.Join(private, "galaxy-cache"))
}
