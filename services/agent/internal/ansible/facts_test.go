package ansible

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/facts"
)

// otherAnsible may name the bin folder of a second version. Tests then cross between the two.
var otherAnsible = os.Getenv("OUTLAST_TEST_OTHER_ANSIBLE")

// runWithFacts returns the hosts whose facts changed, and the cache that results.
func runWithFacts(j *job, cache []byte) (r result, changed map[string]string, merged []byte) {
	t := j.t
	reader := func() io.Reader {
		if cache == nil {
			return nil
		}
		return bytes.NewReader(cache)
	}
	j.playbook.UseFactCache = true
	require.NoError(t, PlaceFacts(j.dirs.Private, reader()))
	r = j.run()
	found, notes, err := FindFactChanges(j.dirs.Private)
	require.NoError(t, err)
	require.Empty(t, notes)
	var changes, next bytes.Buffer
	require.NoError(t, found.Write(&changes))
	changed = map[string]string{}
	for entry, err := range facts.Read(bytes.NewReader(changes.Bytes())) {
		require.NoError(t, err)
		changed[entry.Host] = string(entry.Facts)
	}
	require.NoError(t, facts.Merge(&next, reader(), &changes))
	return r, changed, next.Bytes()
}

func TestFactCache(t *testing.T) {
	t.Parallel()
	const config = "[defaults]\ngathering = smart\nfact_caching = jsonfile\nfact_caching_connection = own-cache\n"
	first := newJob(t, files{"ansible.cfg": config, "play.yml": `
- hosts: all
  gather_subset: ['!all', '!min', platform]
  tasks:
    - set_fact: {cacheable: true, trap: !unsafe "{{ 1 + 1 }}", kept: {big: 9007199254740993, list: [1.0, null]}}
    - set_fact: {fleeting: 1}
    - fail:
`})
	r, changed, cache := runWithFacts(first, nil)
	require.Equal(t, "web1! web2!", r.standings())
	assert.Len(t, changed, 2)
	assert.NotContains(t, changed["web1"], "fleeting")

	second := newJob(t, files{"ansible.cfg": config, "play.yml": `
- hosts: web1
  tasks:
    - set_fact: {cacheable: true, trap: !unsafe "{{ 1 + 1 }}"}
- hosts: web1
  gather_facts: false
  tasks:
    - set_stats:
        data: {trap: "<{{ hostvars.web2.trap }}>", kept: "{{ ansible_facts.kept }}", system: "{{ ansible_facts.system }}"}
- hosts: web2
  tasks: [meta: clear_facts]
`})
	second.bin = otherAnsible
	r, changed, cache = runWithFacts(second, cache)
	require.Zero(t, r.exit)
	assert.NotContains(t, r.text(), "Gathering Facts")
	assert.Equal(t, `{"trap":"<{{ 1 + 1 }}>","kept":{"big":9007199254740993,"list":[1.0,null]},"system":"Linux"}`, string(r.Artifacts))
	assert.Equal(t, map[string]string{"web2": ""}, changed)

	third := newJob(t, files{"ansible.cfg": config, "play.yml": "[{hosts: all, gather_subset: ['!all', '!min'], tasks: []}]"})
	r, changed, _ = runWithFacts(third, cache)
	assert.Equal(t, "web2", r.named("runner_on_ok").only(t).data["host"])
	assert.Len(t, changed, 1)
}
