package kube

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	workers = 8
	// A call that failed, as for a full quota, is tried again after a pause that doubles between these two.
	firstRetry, slowestRetry = 100 * time.Millisecond, 10 * time.Second
)

// A Controller serves one connection to the server. While there is none, nothing is done to any pod.
type Controller struct {
	api          *API
	server       clusterv1.AgentServiceClient
	settings     Settings
	journal      string
	installation string
	log          *slog.Logger
	queue        workqueue.TypedRateLimitingInterface[cache.ObjectName]
	running      sync.WaitGroup

	mu         sync.Mutex
	namespaces map[string]*namespace
	// wanted has the attempts that the server has assigned, by their pod, and names their pods by attempt.
	wanted map[cache.ObjectName]*attempt
	names  map[string]cache.ObjectName
}

type namespace struct {
	pods    *mirror[*corev1.Pod]
	secrets *mirror[*corev1.Secret]
}

type attempt struct {
	// The controller's mutex guards these three.
	assignment *clusterv1.Assignment
	former     *corev1.Pod
	// secretMade bridges the moment before the mirror has it. A create that conflicts would still charge the quota.
	secretMade bool

	// The rest belongs to the worker that has the attempt.
	order *clusterv1.OrderPodResponse
	stage string
	since time.Time
	// failing is when the API began to fail for it, if it does.
	failing time.Time
}

// NewController takes the id of the server's journal.
func NewController(api *API, server clusterv1.AgentServiceClient, settings Settings, journal string, log *slog.Logger) *Controller {
	return &Controller{
		api: api, server: server, settings: settings, journal: journal, installation: installationOf(journal), log: log,
		queue:      workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](firstRetry, slowestRetry)),
		namespaces: map[string]*namespace{}, wanted: map[cache.ObjectName]*attempt{}, names: map[string]cache.ObjectName{},
	}
}

// Run carries out the server's answers, of which the first is whole, until there are no more.
func (c *Controller) Run(ctx context.Context, answers iter.Seq[*clusterv1.SynchronizeResponse]) {
	ctx, stop := context.WithCancel(ctx)
	for range workers {
		c.running.Go(func() { c.work(ctx) })
	}
	for answer := range answers {
		c.apply(ctx, answer)
	}
	stop()
	c.queue.ShutDown()
	c.running.Wait()
}

func (c *Controller) apply(ctx context.Context, answer *clusterv1.SynchronizeResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range answer.Namespaces {
		c.watch(ctx, name)
	}
	for _, assignment := range answer.Assignments {
		if assignment.Pod == nil {
			continue // It was given to an ordinary agent that had this name.
		}
		name := cache.NewObjectName(assignment.Pod.Namespace, assignment.Pod.Name)
		if c.wanted[name] == nil {
			c.wanted[name], c.names[assignment.AttemptId] = &attempt{}, name
		}
		c.wanted[name].assignment = assignment
		c.watch(ctx, name.Namespace)
		c.queue.Add(name)
	}
	for _, id := range answer.Removed {
		if name, known := c.names[id]; known {
			delete(c.wanted, name)
			delete(c.names, id)
			c.queue.Add(name)
		}
	}
}

// watch needs the mutex.
func (c *Controller) watch(ctx context.Context, name string) {
	if c.namespaces[name] != nil {
		return
	}
	n := &namespace{
		pods:    newMirror(c.api.listWatch(pods, name, c.installation), &corev1.Pod{}, c.seePod),
		secrets: newMirror(c.api.listWatch(secrets, name, c.installation), &corev1.Secret{}, c.seeSecret),
	}
	c.namespaces[name] = n
	// Nothing waits for these, as an informer finishes its pause after a failure before it stops.
	go n.pods.informer.RunWithContext(ctx)
	go n.secrets.informer.RunWithContext(ctx)
}

func (c *Controller) seePod(pod *corev1.Pod, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := cache.MetaObjectToName(pod)
	if t := c.wanted[name]; t != nil && gone {
		t.former = pod
	}
	c.queue.Add(name)
	if !gone && !over(pod) {
		return
	}
	// Its share of the quota is about to come free.
	for other, t := range c.wanted {
		if other.Namespace == name.Namespace && t.assignment.Pod.Stall.GetReason() == outlastv1.Wait_quota {
			c.queue.Forget(other)
			c.queue.AddRateLimited(other)
		}
	}
}

func (c *Controller) seeSecret(secret *corev1.Secret, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := cache.MetaObjectToName(secret)
	if t := c.wanted[name]; t != nil && gone {
		t.secretMade = false
	}
	c.queue.Add(name)
}

func (c *Controller) work(ctx context.Context) {
	for {
		name, shutDown := c.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if err := c.reconcile(ctx, name); err == nil {
			c.queue.Forget(name)
		} else {
			// By then it is no hiccup.
			if c.queue.NumRequeues(name) == 7 {
				c.log.Warn("cannot see to a pod; still trying", "pod", name.String(), "error", err)
			}
			c.queue.AddRateLimited(name)
		}
		c.queue.Done(name)
	}
}
