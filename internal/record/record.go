// Package record lists the journal's tables. Their kinds and keys are part of the stored format.
package record

import (
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Each message's comment in proto/outlast/store/v1 says what its records mean.
var (
	Definitions = journal.NewTable[Ref, *storev1.Definition]("definition", Ref.name, parseRef)
	Names       = byName[*storev1.Name]("name")
	Guards      = byName[*storev1.Guard]("guard")
	Blobs       = byName[*storev1.Blob]("blob")
	Checkouts   = journal.NewTable[InputKey, *storev1.Checkout]("checkout", InputKey.name, parseInputKey)
	Facts       = journal.NewTable[Ref, *storev1.Facts]("facts", Ref.name, parseRef)

	Keyrings      = byName[*storev1.Keyring]("keyring")
	Tokens        = byName[*storev1.Token]("token")
	Passwords     = byName[*storev1.Password]("password")
	LoginLinks    = byName[*storev1.LoginLink]("login-link")
	OIDCUsers     = byName[*storev1.OIDCUser]("oidc-user")
	LoginFailures = byName[*storev1.LoginFailures]("login-failures")

	Timetables = journal.NewTable[Ref, *storev1.Timetable]("timetable", Ref.name, parseRef)
	Notices    = byJob[*storev1.Notice]("notice")
	Outboxes   = journal.NewTable[Ref, *storev1.Outbox]("outbox", Ref.name, parseRef)

	Jobs     = byJob[*storev1.Job]("job").Finishing(func(tx *journal.Tx, j *storev1.Job) { Credit(tx, j) })
	Specs    = byJob[*storev1.JobSpec]("spec")
	Requests = byName[*storev1.Request]("request").Uncached()
	Counters = byName[*storev1.Counter]("counter")
	Runs     = byJob[*storev1.WorkflowRun]("run")
	Steps    = journal.NewTable[StepKey, *storev1.WorkflowStep]("step", StepKey.name, parseStepKey)
	Pins     = byJob[*storev1.Pins]("pins")
	Outputs  = byName[*storev1.Output]("output")
	Passes   = byJob[*storev1.Pass]("pass")

	Nodes      = byName[*storev1.Node]("node")
	Identities = byName[*storev1.Identity]("identity")
	JoinTokens = byName[*storev1.JoinToken]("join-token")
	Leaders    = byName[*storev1.Leader]("leader")
	Pauses     = byName[*storev1.Pause]("pause")

	Cuts      = journal.NewTable[journal.Position, *storev1.Cut]("cut", formatPosition, parsePosition)
	Retention = byName[*storev1.Retention]("retention")
)

// The keys of the only pause, the only record of retention and the only keyring.
const WholeQueue, AllRetention, WholeKeyring = "queue", "all", "all"

// All lists every table.
func All() []journal.Kind {
	return []journal.Kind{
		Definitions, Names, Guards, Blobs, Checkouts, Facts,
		Keyrings, Tokens, Passwords, LoginLinks, OIDCUsers, LoginFailures, Timetables, Notices, Outboxes,
		Jobs, Specs, Requests, Counters, Runs, Steps, Pins, Outputs, Passes,
		Nodes, Identities, JoinTokens, Leaders, Pauses, Cuts, Retention,
	}
}

func byName[V proto.Message](kind string) journal.Table[string, V] {
	same := func(name string) string { return name }
	return journal.NewTable[string, V](kind, same, same)
}

func byJob[V proto.Message](kind string) journal.Table[int64, V] {
	return journal.NewTable[int64, V](kind, formatID, parseID)
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

func parseID(name string) int64 {
	id, _ := strconv.ParseInt(name, 10, 64)
	return id
}

func formatPosition(position journal.Position) string { return formatID(int64(position)) }

func parsePosition(name string) journal.Position { return journal.Position(parseID(name)) }

// Ref names a definition. Make one with definition.RefTo.
type Ref struct {
	Kind               outlastv1.DefinitionKind
	Organization, Name string
}

func (r Ref) name() string {
	return r.Kind.String() + "/" + url.PathEscape(r.Organization) + "/" + r.Name
}

func parseRef(name string) Ref {
	kind, rest, _ := strings.Cut(name, "/")
	escaped, name, _ := strings.Cut(rest, "/")
	organization, _ := url.PathUnescape(escaped)
	return Ref{outlastv1.DefinitionKind(outlastv1.DefinitionKind_value[kind]), organization, name}
}

// InputKey names a project's branch, or an inventory's source. Part is as in a storev1.Input.
type InputKey struct {
	Ref
	Part string
}

func (k InputKey) name() string {
	return Ref{k.Kind, k.Organization, url.PathEscape(k.Name) + "/" + k.Part}.name()
}

func parseInputKey(name string) InputKey {
	ref := parseRef(name)
	escaped, part, _ := strings.Cut(ref.Name, "/")
	ref.Name, _ = url.PathUnescape(escaped)
	return InputKey{ref, part}
}

// StepKey names a node of a workflow job.
type StepKey struct {
	Workflow int64
	Node     string
}

func (k StepKey) name() string { return formatID(k.Workflow) + "/" + k.Node }

func parseStepKey(name string) StepKey {
	id, node, _ := strings.Cut(name, "/")
	return StepKey{parseID(id), node}
}
