// Package fakemetadata serves one value on loopback, in the ways of the clouds' metadata services.
package fakemetadata

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Server holds a request whose parameter `after` is the present ETag until the value changes. A PUT with the
// header Lifetime gets a token, which must from then on come with each request, in the header Token.
type Server struct {
	URL string

	mu              sync.Mutex
	status          int
	body            string
	version, tokens int
	changed         chan struct{}
}

// Start serves a value until the test ends.
func Start(t testing.TB, body string) *Server {
	s := &Server{status: http.StatusOK, body: body, changed: make(chan struct{})}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Set changes the answer.
func (s *Server) Set(status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.status, s.body, s.version, s.changed = status, body, s.version+1, make(chan struct{})
}

// ExpireToken refuses the last one that was given out.
func (s *Server) ExpireToken() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens++
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed := s.changed; r.FormValue("after") == s.etag() {
		s.mu.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
		s.mu.Lock()
	}
	switch {
	case r.Method == http.MethodPut && r.Header.Get("Lifetime") != "":
		s.tokens++
		fmt.Fprintln(w, s.tokens)
	case s.tokens > 0 && r.Header.Get("Token") != fmt.Sprint(s.tokens):
		w.WriteHeader(http.StatusUnauthorized)
	default:
		w.Header().Set("ETag", s.etag())
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(s.status)
		_, _ = io.WriteString(w, s.body)
	}
}

func (s *Server) etag() string { return fmt.Sprintf(`"v%d&"`, s.version) }
