package account

import (
	"bytes"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/tokens"
)

// linkLifetime is short, as a link is printed, and so may end up in a log.
const linkLifetime = 15 * time.Minute

// NewLink returns a code that logs in as the admin once. It ends the one before.
func NewLink(tx *journal.Tx, now time.Time) (code string, expires time.Time) {
	code, expires = tokens.New(""), now.Add(linkLifetime)
	record.LoginLinks.Put(tx, Admin, &storev1.LoginLink{Hash: tokens.Hash(code), Expires: timestamppb.New(expires)})
	return code, expires
}

// LinkURL has the code in its fragment, which a browser sends to no server or proxy.
func LinkURL(server, code string) string {
	return strings.TrimRight(server, "/") + "/#/login?link=" + code
}

// UseLink reports whether a code is good, and if so ends it.
func UseLink(tx *journal.Tx, code string, now time.Time) bool {
	link := record.LoginLinks.Get(tx, Admin)
	good := bytes.Equal(link.GetHash(), tokens.Hash(code)) && now.Before(link.Expires.AsTime())
	if good {
		EndLink(tx)
	}
	return good
}

// EndLink ends the code, if there is one.
func EndLink(tx *journal.Tx) {
	if record.LoginLinks.Get(tx, Admin) != nil {
		record.LoginLinks.Delete(tx, Admin)
	}
}
