package test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/certs"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestTLSAtTheGatewayAndBetweenServices(t *testing.T) {
	t.Parallel()
	o := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, 1), services: map[string]*process{}}
	for _, folder := range []string{"secrets", "foreign"} {
		require.Zero(t, runCLI(t, o.dir, nil, "secrets", folder).exitCode)
	}
	secret := func(path string) string { return o.path("secrets", path) }
	for _, name := range serviceNames {
		o.services[name] = o.serve(name, "--cluster-tls", secret("services"), "--tls-cert", secret("gateway/tls.crt"), "--tls-key", secret("gateway/tls.key"),
			"--admin-token-file", secret("gateway/admin.token"), "--join-token-file", secret("gateway/join.token"))
	}
	addressOf := func(service string) string { return o.services[service].awaitOutput(`msg=serving .*address=(\S+)`) }
	gateway := addressOf("gateway")
	client := []string{"OUTLAST_SERVER=https://" + gateway, "OUTLAST_CA_CERT=" + secret("agent/ca.crt"), "OUTLAST_TOKEN_FILE=" + secret("gateway/admin.token")}
	cli := func(args ...string) cliResult { return runCLI(t, o.dir, client, args...) }

	_, roots, err := certs.ReadAuthorities(secret("agent/ca.crt"))
	require.NoError(t, err)
	// As curl and browsers do, this offers HTTP/2 as well.
	rest := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	var shown *x509.Certificate
	isReady := func() bool {
		response, err := rest.Get("https://" + gateway + "/readyz")
		require.NoError(t, err)
		defer response.Body.Close()
		shown = response.TLS.PeerCertificates[0]
		return response.StatusCode == http.StatusOK
	}
	await(t, "the cluster to be ready", isReady)
	startProcess(t, append(client[:2:2], "OUTLAST_TOKEN_FILE="+secret("agent/join.token")), "agent", "--name", "node", "--data", o.path("node"))
	require.Zero(t, cli("apply", "-f", o.write("m.yaml", "{kind: JobTemplate, name: hello, command: [echo, hello]}")).exitCode)
	assert.Equal(t, "hello\n", cli("launch", "hello", "--follow").stdout)

	assert.Contains(t, cli("jobs", "--ca-cert", o.path("foreign/agent/ca.crt")).stderr,
		"(certificate signed by unknown authority): call it by a name in its certificate, and give --ca-cert")
	assert.Contains(t, cli("jobs", "--server", "http://"+gateway).stderr, "write https://")

	check := func(folder string) error {
		config := &tls.Config{RootCAs: roots, ServerName: certs.ServicesName}
		if folder != "" {
			pair, err := certs.LoadPair(o.path(folder, "tls.crt"), o.path(folder, "tls.key"))
			require.NoError(t, err)
			config.GetClientCertificate = pair.Config().GetClientCertificate
		}
		conn, err := grpc.NewClient(addressOf("catalog"), grpc.WithTransportCredentials(credentials.NewTLS(config)))
		require.NoError(t, err)
		defer conn.Close()
		_, err = healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
		return err
	}
	require.NoError(t, check("secrets/services"))
	for _, stranger := range []string{"", "foreign/services", "secrets/redis"} {
		assert.Equal(t, codes.Unavailable, status.Code(check(stranger)), stranger)
	}

	first := shown
	require.Zero(t, runCLI(t, o.dir, nil, "secrets", "secrets", "--renew").exitCode)
	await(t, "the new certificate to be shown", func() bool { return isReady() && !shown.Equal(first) })
}

func TestPlaintextBeyondLoopbackNeedsAFlag(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for remedy, args := range map[string][]string{
		"give --tls-cert and --tls-key (`": {"up", "--data", dir},
		"or --allow-plaintext":             {"serve", "gateway"},
		"give --cluster-tls":               {"serve", "reaper"},
	} {
		// Should it go on, this URL keeps it from dialling anything.
		result := runCLI(t, dir, []string{"OUTLAST_NATS=nats://%"}, append(args, "--listen", ":0")...)
		assert.Equal(t, 2, result.exitCode)
		assert.Contains(t, result.stderr, remedy)
	}
}

func TestUpWithTLSIsFoundThroughItsFolder(t *testing.T) {
	t.Parallel()
	dir := scratch(t)
	require.Zero(t, runCLI(t, dir, nil, "secrets", ".").exitCode)
	startProcess(t, nil, "up", "--data", dir+"/data", "--listen", "127.0.0.1:0", "--tls-cert", dir+"/gateway/tls.crt", "--tls-key", dir+"/gateway/tls.key").
		awaitOutput(`up at https://127.0.0.1`)
	await(t, "its node", func() bool {
		return strings.Contains(runCLI(t, dir, nil, "nodes", "--data", "data", "--ca-cert", "agent/ca.crt").stdout, "ready")
	})
}
