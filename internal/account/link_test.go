package account_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/testbed"
)

func TestALinkExpires(t *testing.T) {
	tx, now := testbed.Start(t).Journal.Begin(), time.Now()
	assert.False(t, account.UseLink(tx, "", now), "there is none")
	code, _ := account.NewLink(tx, now)
	assert.False(t, account.UseLink(tx, code, now.Add(15*time.Minute)))
	assert.False(t, account.UseLink(tx, code+"x", now))
	assert.True(t, account.UseLink(tx, code, now.Add(14*time.Minute)))
}
