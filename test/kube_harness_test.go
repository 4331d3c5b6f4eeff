//go:build kube

package test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var outlastImage, ansibleImage = os.Getenv("TEST_OUTLAST_IMAGE"), os.Getenv("TEST_ANSIBLE_IMAGE")

// kube is an Outlast with a namespace of its own, in which its agent has only the permissions that we ship.
type kube struct {
	*installation
	namespace string
	// node is one of the cluster's, and address where pods reach the server.
	node    corev1.Node
	address string
	// api lies between the agent and the API server.
	api *apiRelay
}

func startKube(t *testing.T) *kube {
	t.Helper()
	require.NotEmpty(t, outlastImage, "run these tests with `make test-kube`")
	k := &kube{installation: &installation{t: t, dir: scratch(t)}, namespace: "outlast-test-" + strings.ToLower(rand.Text()[:8])}
	k.kubectl("", "create", "namespace", k.namespace)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(k.kubectl("", "get", "pods,secrets,events"))
		}
		k.kubectl("", "delete", "pods", "--all", "--now", "--wait=false")
		k.kubectl("", "delete", "namespace", k.namespace, "--wait=false")
	})
	k.kubectl("", "apply", "-f", "../deploy/container-group/rbac.yaml")
	k.kubectl("", "wait", "--for=create", "serviceaccount/default")

	var nodes corev1.NodeList
	k.get(&nodes, "nodes")
	k.node = nodes.Items[len(nodes.Items)-1]
	k.address = net.JoinHostPort(cmp.Or(os.Getenv("TEST_POD_HOST"), k.routeToNode()), "0")
	k.startServer()
	k.api = relayTo(t, strings.TrimPrefix(k.clusterSetting("server"), "https://"))
	return k
}

// routeToNode sends nothing: a UDP socket only picks its address.
func (k *kube) routeToNode() string {
	conn, err := net.Dial("udp", net.JoinHostPort(k.node.Status.Addresses[0].Address, "9"))
	require.NoError(k.t, err)
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP.String()
}

// startServer starts `up` with no agent, or starts it again at the same address.
func (k *kube) startServer() {
	k.up("--no-agent", "--allow-plaintext", "--listen", k.address)
	k.address = strings.TrimPrefix(k.url, "http://")
	k.ctx = context.WithoutCancel(k.ctx) // Pods take longer than one test's patience.
}

func (k *kube) clusterSetting(name string) string {
	return k.kubectl("", "config", "view", "--minify", "--flatten", "-o", "jsonpath={.clusters[0].cluster."+name+"}")
}

// startGroupAgent runs an agent outside the cluster, as the service account that we ship, for the group "pods" and any in its flags.
func (k *kube) startGroupAgent(flags ...string) *process {
	k.t.Helper()
	host, _, _ := strings.Cut(k.api.target, ":")
	kubeconfig := k.write("agent.kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: %q}}],
  clusters: [{name: c, cluster: {server: "https://%s", tls-server-name: %q, certificate-authority-data: %q}}]}`,
		k.kubectl("", "create", "token", "outlast-agent"), k.api.listener.Addr(), host, k.clusterSetting("certificate-authority-data")))
	args := []string{"agent", "--kubernetes", "--name", "cluster", "--group", "pods", "--kubeconfig", kubeconfig, "--agent-image", outlastImage}
	agent := startProcess(k.t, k.env(), append(args, flags...)...)
	agent.awaitOutput("connected to the server|standing by")
	return agent
}

// define applies a manifest in which $POD stands for the namespace and image of a container group.
func (k *kube) define(manifest string) {
	k.t.Helper()
	k.apply(strings.ReplaceAll(manifest, "$POD", fmt.Sprintf("namespace: %s, image: %q", k.namespace, ansibleImage)))
}

// roomForOne is a pod_spec_override that takes most of one node's CPUs.
func (k *kube) roomForOne() string {
	return fmt.Sprintf("{spec: {nodeSelector: {kubernetes.io/hostname: %s}, containers: [{resources: {requests: {cpu: %dm}}}]}}",
		k.node.Labels["kubernetes.io/hostname"], k.node.Status.Allocatable.Cpu().MilliValue()*55/100)
}

func (k *kube) kubectl(input string, args ...string) string {
	k.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("kubectl", append([]string{"--namespace", k.namespace}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	require.NoError(k.t, err, "kubectl %v: %s", args, &stderr)
	return strings.TrimSpace(string(output))
}

func (k *kube) get(into any, what ...string) {
	k.t.Helper()
	require.NoError(k.t, json.Unmarshal([]byte(k.kubectl("", append([]string{"get", "-o", "json"}, what...)...)), into))
}

const jobsObjects = "--selector=outlast.run/job"

func (k *kube) pods() []corev1.Pod {
	var list corev1.PodList
	k.get(&list, "pods", jobsObjects)
	return list.Items
}

func (k *kube) podOf(id int64) string {
	_, name, _ := strings.Cut(k.job(id).Pod, "/")
	require.NotEmpty(k.t, name)
	return name
}

func (k *kube) awaitNothingLeft() {
	k.t.Helper()
	await(k.t, "all pods and secrets to be gone", func() bool { return k.kubectl("", "get", "pods,secrets", jobsObjects, "-o", "name") == "" })
}

// podGate is a shell command that waits until the test calls openIn.
const podGate = "until [ -e /tmp/open ]; do sleep 0.05; done"

func (k *kube) openIn(pod string) { k.kubectl("", "exec", pod, "--", "touch", "/tmp/open") }

// waitsFor returns why a job waits, once that is a reason.
func (k *kube) waitsFor(id int64, reason outlastv1.Wait_Reason) (message string) {
	k.t.Helper()
	await(k.t, fmt.Sprintf("job %d to wait for %s", id, reason), func() bool {
		j := k.job(id)
		require.Nil(k.t, j.Finished, "it ended as %s: %s", j.Status, j.Explanation)
		message = j.Wait.GetMessage()
		return j.Wait.GetReason() == reason
	})
	return message
}

// ends returns a job's explanation, once it has a final status.
func (k *kube) ends(id int64, status outlastv1.JobStatus) string {
	k.t.Helper()
	await(k.t, fmt.Sprintf("job %d to end", id), func() bool { return k.job(id).Finished != nil })
	j := k.job(id)
	require.Equal(k.t, status.String(), j.Status.String(), "%s: %s\n%.2000s", j.Template, j.Explanation, k.output(id))
	if j.Explanation != "" {
		k.t.Logf("%s: %s: %s", j.Template, j.Status, j.Explanation)
	}
	return j.Explanation
}

// apiRelay passes connections on, unless it is cut.
type apiRelay struct {
	listener net.Listener
	target   string

	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func relayTo(t *testing.T, target string) *apiRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &apiRelay{listener: listener, target: target}
	t.Cleanup(func() { listener.Close(); r.cut(true) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.pass(conn)
		}
	}()
	return r
}

func (r *apiRelay) pass(conn net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isCut {
		conn.Close()
		return
	}
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		conn.Close()
		return
	}
	r.conns = append(r.conns, conn, server)
	go func() { _, _ = io.Copy(server, conn); server.Close() }()
	go func() { _, _ = io.Copy(conn, server); conn.Close() }()
}

func (r *apiRelay) cut(isCut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.isCut, r.conns = isCut, nil
}
