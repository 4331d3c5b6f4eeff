package outbound

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/inbox"
)

func get(t *testing.T, url string, allowed ...string) (status int, err error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/s3cret", nil)
	require.NoError(t, err)
	response, err := Allowing(allowed).Do(request, nil)
	if err != nil {
		assert.NotContains(t, err.Error(), "s3cret")
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestTheAddressThatIsDialledDecides(t *testing.T) {
	web := inbox.StartWeb(t, false)
	byName := strings.Replace(web.URL, "127.0.0.1", "localhost", 1)
	for _, allowed := range []string{"", "192.0.2.0/24", "0.0.0.0/0", "127.0.0.1:1"} {
		for _, url := range []string{web.URL, byName} {
			_, err := get(t, url, allowed)
			assert.ErrorIs(t, err, ErrNotAllowed, "%s under %q", url, allowed)
		}
	}
	assert.Empty(t, web.Tried.All())

	_, err := get(t, byName, web.Listener.Addr().String())
	assert.NoError(t, err)
	web.Close()
	_, err = get(t, byName, web.Listener.Addr().String())
	require.Error(t, err)
	assert.NotErrorIs(t, err, ErrNotAllowed, "one of its addresses is allowed, and may come back")
}

func TestNoRedirectIsFollowed(t *testing.T) {
	first, second := inbox.StartWeb(t, false), inbox.StartWeb(t, false)
	first.AnswerBy(func(header http.Header, _ inbox.Request) int {
		header.Set("Location", second.URL)
		return http.StatusTemporaryRedirect
	})
	status, err := get(t, first.URL, "127.0.0.1")
	require.NoError(t, err)
	assert.Equal(t, http.StatusTemporaryRedirect, status)
	assert.Empty(t, second.Tried.All())
}

func TestAProxyGetsOnlyWhatIsListedByName(t *testing.T) {
	proxy := inbox.StartWeb(t, false)
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "http_proxy": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	_, err := get(t, "http://hooks.invalid", "0.0.0.0/0")
	assert.ErrorIs(t, err, ErrNotAllowed)
	_, err = get(t, "http://hooks.invalid", "hooks.invalid")
	assert.NoError(t, err)
	assert.Len(t, proxy.Tried.All(), 1)
}

func TestErrorsQuoteNoServer(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	_, err = get(t, "http://"+echo.Addr().String(), "127.0.0.1")
	assert.ErrorContains(t, err, "not what HTTP calls for")
	_, err = get(t, inbox.StartWeb(t, true).URL, "127.0.0.1")
	assert.ErrorContains(t, err, "the certificate of 127.0.0.1 is not trusted")
	_, err = get(t, strings.Replace(inbox.StartWeb(t, false).URL, "http", "https", 1), "127.0.0.1")
	assert.ErrorContains(t, err, "does not speak TLS")
}
