package tokens

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// AdminPrefix begins an admin token that Outlast has made.
const AdminPrefix = "outlast_"

const (
	loginPrefix = "outlast_login_"
	apiPrefix   = "outlast_api_"
)

// Key names an account's token in record.Tokens.
func Key(token string) string { return hex.EncodeToString(Hash(token)) }

// Terms are what an account's token says of itself. They only word a refusal, once its record is gone.
type Terms struct {
	Login   bool
	Expires time.Time
}

// ForAccount makes a token, which is good once it has a record.
func ForAccount(terms Terms) string {
	prefix := apiPrefix
	if terms.Login {
		prefix = loginPrefix
	}
	return New(prefix + strconv.FormatInt(terms.Expires.Unix(), 36) + "_")
}

// TermsOf reads a token from ForAccount.
func TermsOf(token string) (terms Terms, isAccounts bool) {
	rest, login := strings.CutPrefix(token, loginPrefix)
	if !login {
		if rest, isAccounts = strings.CutPrefix(token, apiPrefix); !isAccounts {
			return Terms{}, false
		}
	}
	digits, _, _ := strings.Cut(rest, "_")
	seconds, err := strconv.ParseInt(digits, 36, 64)
	return Terms{login, time.Unix(seconds, 0)}, err == nil
}
