package placement

import (
	"context"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
)

// session holds what a connected agent has yet to be told. The view's lock guards it.
type session struct {
	// news is by attempt. Nil means that the attempt was removed.
	news  map[string]*clusterv1.Assignment
	ready chan struct{}
}

// tell takes a nil session, for a node that is not connected to this replica.
func (s *session) tell(attempt string, assignment *clusterv1.Assignment) {
	if s == nil {
		return
	}
	s.news[attempt] = assignment
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// openSession returns a node's session and its first answer, which lists all that it should have.
func (v *view) openSession(ctx context.Context, node string) (*session, *clusterv1.SynchronizeResponse, error) {
	s := &session{news: map[string]*clusterv1.Assignment{}, ready: make(chan struct{}, 1)}
	first := &clusterv1.SynchronizeResponse{}
	return s, first, v.current(ctx, func() error {
		v.sessions[node] = s
		first.Position = uint64(v.position)
		for _, j := range v.onNode[node] {
			first.Assignments = append(first.Assignments, assignmentOf(j))
		}
		return nil
	})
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

func (v *view) takeNews(s *session) *clusterv1.SynchronizeResponse {
	v.mu.Lock()
	defer v.mu.Unlock()
	response := &clusterv1.SynchronizeResponse{Position: uint64(v.position)}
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
