package inbox

import (
	"cmp"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// Request is one that a Web has got.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         gjson.Result
}

// Web is an HTTP server. Tried has each request as it comes, and Taken those that it has answered with 200.
type Web struct {
	*httptest.Server
	Tried, Taken Pile[Request]
	answer       atomic.Pointer[Answer]
}

// An Answer returns a status, or 0 for 200. It may set headers, and take its time.
type Answer func(http.Header, Request) int

// StartWeb runs one until the test ends. It takes every request until it is told otherwise.
func StartWeb(t testing.TB, secure bool) *Web {
	w := &Web{Tried: Pile[Request]{t: t}, Taken: Pile[Request]{t: t}}
	w.AnswerWith(http.StatusOK)
	w.Server = httptest.NewUnstartedServer(http.HandlerFunc(w.serve))
	w.Config.ErrorLog = log.New(io.Discard, "", 0)
	if secure {
		w.StartTLS()
	} else {
		w.Start()
	}
	t.Cleanup(w.Close)
	return w
}

// AnswerBy decides from now on.
func (w *Web) AnswerBy(answer Answer) { w.answer.Store(&answer) }

// AnswerWith gives every request one status from now on.
func (w *Web) AnswerWith(status int) { w.AnswerBy(func(http.Header, Request) int { return status }) }

// Authority is the PEM that vouches for a secure one.
func (w *Web) Authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Certificate().Raw}))
}

// serve echoes what a refused request had, as careless servers do.
func (w *Web) serve(response http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, answer := Request{r.Method, r.URL.RequestURI(), r.Header, gjson.ParseBytes(body)}, *w.answer.Load()
	w.Tried.add(request)
	status := cmp.Or(answer(response.Header(), request), http.StatusOK)
	if status == http.StatusOK {
		w.Taken.add(request)
		return
	}
	http.Error(response, request.Path+" "+r.Header.Get("Authorization"), status)
}
