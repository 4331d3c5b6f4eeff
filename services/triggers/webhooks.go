package triggers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/webhook"
)

// remembered is how long a delivery cannot launch again. GitHub offers to redeliver for 3 days.
const remembered = 7 * 24 * time.Hour

// errUnvouched is all that a stranger learns, so it cannot find out which templates there are.
var errUnvouched = status.Error(codes.PermissionDenied,
	"there is no such webhook, or the signature or token is wrong; compare the URL with `outlast webhooks`, and the secret with the template's webhook_key")

type webhookServer struct {
	outlastv1.UnimplementedWebhookServiceServer
	journal     *journal.Journal
	definitions *definition.Store
	launcher    *launch.Launcher
	keeper      *secret.Keeper
	log         *slog.Logger
}

func newWebhookServer(j *journal.Journal, definitions *definition.Store, launcher *launch.Launcher, keeper *secret.Keeper, log *slog.Logger) *webhookServer {
	return &webhookServer{journal: j, definitions: definitions, launcher: launcher, keeper: keeper, log: log}
}

func (s *webhookServer) DeliverWebhook(ctx context.Context, request *outlastv1.DeliverWebhookRequest) (response *outlastv1.DeliverWebhookResponse, err error) {
	if len(request.Body) > webhook.MaxBytes {
		return nil, webhook.ErrTooLarge
	}
	ref, sent := definition.RefTo(request.Kind, request.Organization, request.Template), webhook.NewDelivery(request.Headers, request.Body)
	// A refusal within a transaction would cost a write, which no stranger may cause.
	if _, err := s.vouch(ctx, s.journal, ref, sent); err != nil {
		return nil, err
	}
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		settings, err := s.vouch(ctx, tx, ref, sent)
		if err == nil {
			response, err = s.deliver(ctx, tx, ref, settings, sent)
		}
		return err
	})
	return response, err
}

// vouch returns a template's settings if the delivery proves that its sender has the key.
func (s *webhookServer) vouch(ctx context.Context, from journal.Reader, ref record.Ref, sent webhook.Delivery) (webhook.Settings, error) {
	template, err := s.definitions.Get(ctx, from, ref)
	if err != nil {
		return nil, err
	}
	settings := webhook.SettingsOf(template)
	key, err := s.keeper.Open(from, ref.Organization, settings.GetWebhookKey())
	if err != nil {
		s.log.Error("cannot read a webhook's key, so its deliveries are refused", "template", definition.Describe(ref), "error", err)
	}
	if !sent.Proves(settings.GetWebhookService(), key) {
		return nil, errUnvouched
	}
	return settings, nil
}

func (s *webhookServer) deliver(
	ctx context.Context, tx *journal.Tx, ref record.Ref, settings webhook.Settings, sent webhook.Delivery,
) (*outlastv1.DeliverWebhookResponse, error) {
	event, err := sent.Read(settings.GetWebhookService())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	// No signature covers the event's type, so a body that was ignored must not come back as another's.
	now, fingerprint := time.Now(), digest(event.Type)
	for _, identity := range event.Identities {
		switch earlier := record.Requests.Get(tx, requestName(ref, identity)); {
		case earlier.GetJobId() != 0:
			return &outlastv1.DeliverWebhookResponse{JobId: earlier.JobId, Explanation: fmt.Sprintf("this was delivered before, and launched job %d", earlier.JobId)}, nil
		case earlier != nil && !bytes.Equal(earlier.Fingerprint, fingerprint):
			return &outlastv1.DeliverWebhookResponse{Explanation: "this was delivered before, as another event"}, nil
		}
	}

	response := &outlastv1.DeliverWebhookResponse{Explanation: event.IgnoredBy(settings)}
	if response.Explanation == "" {
		created, err := s.launch(ctx, tx, ref, event, launch.Origin{Now: now, By: settings.GetWebhookService().String() + " webhook", Trigger: outlastv1.LaunchType_webhook})
		if err != nil {
			return nil, err
		}
		response.Launched, response.JobId = true, created.Id
	}
	for _, identity := range event.Identities {
		record.Requests.Put(tx, requestName(ref, identity),
			&storev1.Request{JobId: response.JobId, Fingerprint: fingerprint, Expires: timestamppb.New(now.Add(remembered).Round(time.Second))})
	}
	return response, nil
}

func (s *webhookServer) launch(ctx context.Context, tx *journal.Tx, ref record.Ref, event webhook.Event, origin launch.Origin) (*storev1.Job, error) {
	variables, err := event.Variables()
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the payload cannot be given to a job: %v", err)
	}
	if err := s.launcher.CheckRoom(ctx); err != nil {
		return nil, err
	}
	return s.launcher.Create(ctx, tx, launch.Request{Origin: origin, Of: ref, Inherited: variables})
}

// requestName has a space where a launch's has its caller's name, escaped, so no caller can take it.
func requestName(ref record.Ref, identity string) string {
	return "a webhook/" + base64.RawURLEncoding.EncodeToString(digest(fmt.Sprintf("%s %q %q %s", ref.Kind, ref.Organization, ref.Name, identity)))
}

func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:16]
}

func (s *webhookServer) ListWebhooks(ctx context.Context, request *outlastv1.ListWebhooksRequest) (*outlastv1.ListWebhooksResponse, error) {
	refs, err := visible(ctx, s.journal, request.Organization, outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template)
	if err != nil {
		return nil, err
	}
	installation, err := s.definitions.Installation(ctx, s.journal)
	if err != nil {
		return nil, err
	}
	base, response := strings.TrimRight(installation.GetPublicUrl(), "/"), &outlastv1.ListWebhooksResponse{}
	for _, ref := range refs {
		template, err := s.definitions.Get(ctx, s.journal, ref)
		if err != nil {
			return nil, err
		}
		if settings := webhook.SettingsOf(template); settings.GetWebhookService() != 0 {
			response.Webhooks = append(response.Webhooks, &outlastv1.Webhook{
				Organization: ref.Organization, Kind: ref.Kind, Template: ref.Name,
				WebhookService: settings.GetWebhookService(), WebhookEvents: settings.GetWebhookEvents(), WebhookRefs: settings.GetWebhookRefs(),
				Url: fmt.Sprintf("%s/v1/webhooks/%s/%s/%s", base, url.PathEscape(ref.Organization), ref.Kind, url.PathEscape(ref.Name)),
			})
		}
	}
	return response, nil
}
