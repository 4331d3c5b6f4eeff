package chaos

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const hookedTemplate, webhookKey = "hooked", "the key of the chaos site"

// A delivery is one event, which is sent several times.
type delivery struct {
	request string
	job     atomic.Int64
}

func (c *clients) webhooks() outlastv1.WebhookServiceClient {
	return outlastv1.NewWebhookServiceClient(c.conn())
}

// deliver sends an event about every two seconds until stop is closed: twice at once, and then under another id,
// at a time that may be after its job has retired. It returns when their jobs have ended.
func (s *site) deliver(random *rand.Rand, stop <-chan struct{}) {
	var senders sync.WaitGroup
	defer senders.Wait()
	for n := 0; ; n++ {
		d, id := &delivery{request: fmt.Sprint("request-hook-", n)}, fmt.Sprint("delivery-", n)
		again := time.After(between(random, 0, 15*time.Second))
		s.deliveries = append(s.deliveries, d)
		senders.Go(func() { s.sendDelivery(d, id) })
		senders.Go(func() {
			s.sendDelivery(d, id)
			select {
			case <-again:
			case <-stop:
			}
			s.sendDelivery(d, id+"-replayed")
			s.awaitEnd(d.job.Load())
		})
		select {
		case <-stop:
			return
		case <-time.After(between(random, 0, 4*time.Second)):
		}
	}
}

func (s *site) sendDelivery(d *delivery, id string) {
	body := fmt.Appendf(nil, `{"ref": "refs/heads/main", "after": %q}`, d.request)
	mac := hmac.New(sha256.New, []byte(webhookKey))
	mac.Write(body)
	response := call(s.clients, "deliver "+id, &outlastv1.DeliverWebhookRequest{
		Kind: outlastv1.DefinitionKind_job_template, Template: hookedTemplate, Body: body,
		Headers: map[string]string{"X-GitHub-Event": "push", "X-GitHub-Delivery": id, "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}, s.clients.webhooks, outlastv1.WebhookServiceClient.DeliverWebhook)
	if answered := response.GetJobId(); !d.job.CompareAndSwap(0, answered) && d.job.Load() != answered {
		s.problem("one job for each delivery", "%s launched job %d, and was answered again with job %d", d.request, d.job.Load(), answered)
	}
}

func eachDeliveryOnce(a *audit) {
	launched := 0
	for _, j := range a.jobs {
		if j.LaunchType == outlastv1.LaunchType_webhook {
			launched++
		}
	}
	if launched != len(a.deliveries) {
		a.failf("%d events were delivered, and launched %d jobs", len(a.deliveries), launched)
	}
	for _, d := range a.deliveries {
		j := a.jobs[d.job.Load()]
		if j == nil || j.Status != job.Successful || !j.trace().succeeded() || j.trace().request != d.request {
			a.failf("%s launched %v, and the marks are %+v", d.request, j, a.tracesOf[d.job.Load()])
		}
	}
}

// triggered reports whether a schedule or a webhook led to a job, which their own checks then answer for.
func (a *audit) triggered(j *audited) bool {
	for j != nil && j.WorkflowJobId != 0 {
		j = a.jobs[j.WorkflowJobId]
	}
	return j != nil && (j.LaunchType == outlastv1.LaunchType_scheduled || j.LaunchType == outlastv1.LaunchType_webhook)
}
