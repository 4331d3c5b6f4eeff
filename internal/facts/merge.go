package facts

import (
	"io"
	"iter"
)

// Merge writes the cache that results from a job's changes: a host that they name has the facts given
// there, or none if they were cleared. A nil cache is an empty one. It holds two entries at a time,
// and equal content gives equal bytes.
func Merge(to io.Writer, cache, changes io.Reader) error {
	older := func(func(Entry, error) bool) {}
	if cache != nil {
		older = Read(cache)
	}
	return Write(to, func(yield func(Entry, error) bool) {
		keep := func(entry Entry, err error) bool {
			return err == nil && len(entry.Facts) == 0 || yield(entry, err)
		}
		next, stop := iter.Pull2(Read(changes))
		defer stop()
		change, changeErr, more := next()
		for entry, err := range older {
			replaced := false
			// An error has no host, so it goes first, and Write stops at it.
			for ; more && change.Host <= entry.Host; change, changeErr, more = next() {
				if replaced = change.Host == entry.Host; !keep(change, changeErr) {
					return
				}
			}
			if (err != nil || !replaced) && !keep(entry, err) {
				return
			}
		}
		for more && keep(change, changeErr) {
			change, changeErr, more = next()
		}
	})
}
