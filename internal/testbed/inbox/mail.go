package inbox

import (
	"crypto/tls"
	"io"
	"log"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/certs"
)

// The one account of a Mail.
const Username, Password = "outlast", "mail-password-7Qx"

// Security is how a Mail speaks TLS. With any, it insists on a login.
type Security int

// The kinds of Security.
const (
	Plain Security = iota
	STARTTLS
	TLS
)

// Letter is one that a Mail has taken.
type Letter struct {
	From   string
	To     []string
	Header mail.Header
	Text   string
}

// Mail is an SMTP server. It has no mailbox whose address begins with "gone", and those that begin with "full" are.
type Mail struct {
	Port int
	// Authority is the PEM that vouches for it.
	Authority string
	Taken     Pile[Letter]
	// Busy has it put off every message.
	Busy atomic.Bool
}

// StartMail runs one on 127.0.0.1 until the test ends.
func StartMail(t testing.TB, security Security) *Mail {
	authority, err := certs.NewAuthority()
	require.NoError(t, err)
	issued, err := authority.Sign("127.0.0.1")
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(issued.Cert, issued.Key)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)

	m := &Mail{Port: listener.Addr().(*net.TCPAddr).Port, Authority: string(authority.Cert), Taken: Pile[Letter]{t: t}}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{server: m, admitted: security == Plain}, nil }))
	server.ErrorLog = log.New(io.Discard, "", 0)
	switch config := (&tls.Config{Certificates: []tls.Certificate{pair}}); security {
	case STARTTLS:
		server.TLSConfig = config
	case TLS:
		listener = tls.NewListener(listener, config)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = listener.Close() // The server may not have it yet.
	})
	return m
}

type session struct {
	server   *Mail
	admitted bool
	letter   Letter
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

// Auth echoes a wrong password, as a careless server might.
func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if s.admitted = username == Username && password == Password; !s.admitted {
			return &smtp.SMTPError{Code: 535, EnhancedCode: smtp.EnhancedCode{5, 7, 8}, Message: password + " is wrong"}
		}
		return nil
	}), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if s.letter = (Letter{From: from}); !s.admitted {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "gone") {
		return &smtp.SMTPError{Code: 550, EnhancedCode: smtp.EnhancedCode{5, 1, 1}, Message: "no such mailbox"}
	}
	if strings.HasPrefix(to, "full") {
		return &smtp.SMTPError{Code: 452, EnhancedCode: smtp.EnhancedCode{4, 2, 2}, Message: "mailbox full"}
	}
	s.letter.To = append(s.letter.To, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	if s.server.Busy.Load() {
		return &smtp.SMTPError{Code: 451, EnhancedCode: smtp.EnhancedCode{4, 3, 0}, Message: "busy"}
	}
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	s.letter.Header, s.letter.Text = message.Header, strings.ReplaceAll(string(text), "\r\n", "\n")
	s.server.Taken.add(s.letter)
	return err
}

func (s *session) Reset()        {}
func (s *session) Logout() error { return nil }
