package placement

import (
	"context"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
)

// session holds what a connected agent has yet to be told. The view's lock guards it.
type session struct {
	// news is by attempt. Nil means that the attempt was removed.
	news  map[string]*clusterv1.Assignment
	ready chan struct{}
}

func newSession() *session {
	return &session{news: map[string]*clusterv1.Assignment{}, ready: make(chan struct{}, 1)}
}

// tell takes a nil session, for a node that is not connected to this replica.
func (s *session) tell(attempt string, assignment *clusterv1.Assignment) {
	if s == nil {
		return
	}
	s.news[attempt] = assignment
	s.wake()
}

// wake takes nil too.
func (s *session) wake() {
	if s == nil {
		return
	}
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// openSession returns a node's session and its first answer, which lists all that it should have.
func (v *view) openSession(ctx context.Context, node string) (*session, *clusterv1.SynchronizeResponse, error) {
	s := newSession()
	var first *clusterv1.SynchronizeResponse
	err := v.current(ctx, func() {
		v.sessions[node], first = s, v.answerFor(node)
		for _, j := range v.onNode[node] {
			first.Assignments = append(first.Assignments, assignmentOf(j))
		}
	})
	return s, first, err
}

// answerFor has no assignments yet.
func (v *view) answerFor(node string) *clusterv1.SynchronizeResponse {
	answer := &clusterv1.SynchronizeResponse{
		Position: uint64(v.position), Reconfigs: v.nodes[node].GetReconfigs(), Namespaces: v.fleet.Namespaces(v.nodes[node]),
	}
	for _, closure := range job.Closures(v.nodes[node]) {
		answer.ClosedFor = append(answer.ClosedFor, closure.Reason)
	}
	return answer
}

func (v *view) hasSession(node string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sessions[node] != nil
}

func (v *view) closeSession(node string, s *session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sessions[node] == s {
		delete(v.sessions, node)
	}
}

func (v *view) takeNews(node string, s *session) *clusterv1.SynchronizeResponse {
	v.mu.Lock()
	defer v.mu.Unlock()
	response := v.answerFor(node)
	for attempt, assignment := range s.news {
		if assignment == nil {
			response.Removed = append(response.Removed, attempt)
		} else {
			response.Assignments = append(response.Assignments, assignment)
		}
	}
	clear(s.news)
	return response
}
