package tokens

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// kindsOf counts the kinds of token that a text passes for. The gateway tries each.
func kindsOf(token string) (count int) {
	_, isAccounts := TermsOf(token)
	for _, is := range []bool{isAccounts, NodeOf(token) != "", JobOf(token) != 0, strings.HasPrefix(token, JoinPrefix)} {
		if is {
			count++
		}
	}
	return count
}

func FuzzATokenSaysOneThing(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, prefix := range []string{"", AdminPrefix, loginPrefix, apiPrefix, JoinPrefix, nodePrefix, "outlast_pod_"} {
		for _, rest := range []string{"", "_", "61_x", "-1_x", " 7_", "zzzzzzzzzzzzzz_\xff"} {
			f.Add(prefix+rest, random.Int64()>>random.IntN(64))
		}
	}
	f.Fuzz(func(t *testing.T, text string, number int64) {
		require.LessOrEqual(t, kindsOf(text), 1)

		terms := Terms{Login: number%2 == 0, Expires: time.Unix(number, 0)}
		read, isAccounts := TermsOf(ForAccount(terms))
		require.True(t, isAccounts)
		require.Equal(t, terms, read)
		require.Equal(t, text, NodeOf(ForNode(text)))
		pass := &storev1.Pass{}
		pods := ForPod(pass, number)
		require.Equal(t, number, JobOf(pods))
		require.True(t, Has(pass.TokenHashes, Hash(pods)))
		require.False(t, Has(pass.TokenHashes, Hash(text)))
	})
}
