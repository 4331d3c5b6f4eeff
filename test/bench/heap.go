package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// settling outlasts the retiring of a job, and then the 10 s for which NATS keeps a block that it has written.
const settling = 18 * time.Second

var memoryInUse = regexp.MustCompile(`(?m)^# (?:HeapAlloc|Stack) = (\d+)`)

// liveHeap is the bytes that `outlast up` has in objects and stacks after a collection.
func (c *outlastClient) liveHeap(ctx context.Context) (bytes float64, err error) {
	var profile []byte
	// What a sync.Pool holds takes two collections to go.
	for i := 0; i < 2 && err == nil; i++ {
		profile, err = c.get(ctx, "/debug/pprof/heap?gc=1&debug=1")
	}
	found := memoryInUse.FindAllSubmatch(profile, -1)
	if err == nil && len(found) != 2 {
		err = errors.New("the heap profile lacks its totals")
	}
	for _, line := range found {
		part, _ := strconv.ParseFloat(string(line[1]), 64)
		bytes += part
	}
	return bytes, err
}

// settledHeap is liveHeap once what follows from the last job is over.
func (c *outlastClient) settledHeap(ctx context.Context) (float64, error) {
	if err := pause(ctx, settling); err != nil {
		return 0, err
	}
	return c.liveHeap(ctx)
}

func (c *outlastClient) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
