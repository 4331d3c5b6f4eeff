// Package cache keeps the archives that a node's jobs use, by digest, within a bounded size.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// errMismatch is in the error for content that is not what its digest names.
var errMismatch = errors.New("the content does not match its digest")

const digestPrefix = "sha256:"

var validName = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Digest names all the content that r holds.
func Digest(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return digestPrefix + hex.EncodeToString(hash.Sum(nil)), err
}

// A Cache is a folder of files named by their digests. The least recently used go first.
type Cache struct {
	dir   string
	limit int64

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	turn chan struct{} // full while someone downloads, checks or opens the file
	// Files are not synced, so one from an earlier run is checked before its first use.
	verified bool

	// These are guarded by the cache's mutex.
	users int
	size  int64
	used  time.Time
}

// New takes stock of dir, which it makes if need be.
func New(dir string, limit int64) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{dir: dir, limit: limit, entries: map[string]*entry{}}
	for _, file := range files {
		if info, err := file.Info(); err == nil && validName.MatchString(file.Name()) {
			c.entries[file.Name()] = &entry{turn: make(chan struct{}, 1), size: info.Size(), used: info.ModTime()}
		}
	}
	return c, nil
}

// Open returns the content that digest names, calling download if it is not here. Callers that
// want the same content share one download. The file stays readable even if it is evicted.
func (c *Cache) Open(ctx context.Context, digest string, download func(io.Writer) error) (*os.File, error) {
	name, ok := strings.CutPrefix(digest, digestPrefix)
	if !ok || !validName.MatchString(name) {
		return nil, fmt.Errorf("%q is not a SHA-256 digest", digest)
	}
	e := c.enter(name)
	defer c.leave(e)
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	path := filepath.Join(c.dir, name)
	if file, err := os.Open(path); err == nil {
		if e.verified = e.verified || Verify(file, digest) == nil; e.verified {
			return file, nil
		}
		file.Close()
	}
	file, size, err := fill(path, digest, download)
	e.verified = err == nil
	c.mu.Lock()
	defer c.mu.Unlock()
	e.size = size
	return file, err
}

// Recent returns the digests of up to so many files, the last used first.
func (c *Cache) Recent(most int) (digests []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.SortedFunc(maps.Keys(c.entries), func(a, b string) int { return c.entries[b].used.Compare(c.entries[a].used) }) {
		if c.entries[name].size > 0 && len(digests) < most {
			digests = append(digests, digestPrefix+name)
		}
	}
	return digests
}

// Verify checks a file against a digest, and leaves it positioned at its start.
func Verify(file *os.File, digest string) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if actual, err := Digest(file); err != nil {
		return err
	} else if actual != digest {
		return errMismatch
	}
	_, err := file.Seek(0, io.SeekStart)
	return err
}

func fill(path, digest string, download func(io.Writer) error) (*os.File, int64, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, 0, err
	}
	if err = download(file); err == nil {
		err = Verify(file, digest)
	}
	var info os.FileInfo
	if err == nil {
		info, err = file.Stat()
	}
	if err != nil {
		file.Close()
		os.Remove(path)
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func (c *Cache) enter(name string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	if e == nil {
		e = &entry{turn: make(chan struct{}, 1)}
		c.entries[name] = e
	}
	e.users++
	return e
}

// leave marks an entry as just used, and evicts others until the cache is within its limit.
func (c *Cache) leave(used *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	used.users--
	used.used = time.Now()

	excess := -c.limit
	for _, e := range c.entries {
		excess += e.size
	}
	if excess <= 0 {
		return
	}
	var idle []string
	for name, e := range c.entries {
		if e.users == 0 {
			idle = append(idle, name)
		}
	}
	slices.SortFunc(idle, func(a, b string) int { return c.entries[a].used.Compare(c.entries[b].used) })
	for _, name := range idle {
		if excess <= 0 {
			return
		}
		excess -= c.entries[name].size
		delete(c.entries, name)
		os.Remove(filepath.Join(c.dir, name))
	}
}
