package serve

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRedisPasswordIsNotTheSentinels(t *testing.T) {
	flags := redisFlags{url: "redis://:theirs@one:26379?master_name=outlast&addr=two:26379", password: "a&b c+"}
	failover, err := redis.ParseFailoverURL(flags.config().Redis)
	require.NoError(t, err)
	assert.Equal(t, "a&b c+", failover.Password)
	assert.Equal(t, "theirs", failover.SentinelPassword)
	assert.Equal(t, []string{"one:26379", "two:26379"}, failover.SentinelAddrs)

	flags.url = "redis://one:6379"
	single, err := redis.ParseURL(flags.config().Redis)
	require.NoError(t, err)
	assert.Equal(t, "a&b c+", single.Password)
}

func TestTheNATSPasswordGoesIntoEachAddress(t *testing.T) {
	flags := natsFlags{urls: "outlast@one:4222, tls://outlast@two", password: "p,w"}
	assert.Equal(t, "nats://outlast:p%2Cw@one:4222,tls://outlast:p%2Cw@two", flags.addresses())
}
