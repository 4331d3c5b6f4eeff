//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/cache"
)

// uploadFor uploads the blobs that an ending names. One that can never be uploaded is taken out of
// the ending, which then says so. If later jobs would build on it, the job ends as an error.
func (t *attempt) uploadFor(ctx context.Context, ending *storev1.Ending) error {
	dropFetched := func() { ending.Fetched = nil }
	for _, blob := range []struct {
		what, digest string
		essential    bool
		drop         func()
	}{
		{"artifacts", ending.GetArtifacts().GetDigest(), true, func() { ending.Artifacts = nil }},
		{"archive", ending.GetFetched().GetArchive(), true, dropFetched},
		// A playbook lists its hosts only by the way.
		{"list of hosts", ending.GetFetched().GetHosts().GetDigest(), ending.GetHostResults() == nil, dropFetched},
		{"results per host", ending.GetHostResults().GetDigest(), false, func() { ending.HostResults = nil }},
		{"facts", ending.GetFacts(), false, func() { ending.Facts = "" }},
	} {
		if blob.digest == "" {
			continue
		}
		err := t.upload(ctx, blob.digest)
		if err == nil {
			continue
		} else if ctx.Err() != nil || errors.Is(err, errDisowned) {
			return err
		}
		blob.drop()
		loss := fmt.Sprintf("node %s could not upload its %s: %s", t.agent.config.Name, blob.what, status.Convert(err).Message())
		if blob.essential && ending.GetStatus() != outlastv1.JobStatus_error {
			ending.Status, ending.Explanation = outlastv1.JobStatus_error, fmt.Sprintf("it ended as %s, but %s", ending.GetStatus(), loss)
		} else {
			ending.Notes = append(ending.Notes, loss)
		}
	}
	return nil
}

func (t *attempt) upload(ctx context.Context, digest string) error {
	return t.retry(ctx, "upload a job's result", func() error {
		file, err := os.Open(t.dir.Upload(digest))
		if err != nil {
			return localError{err}
		}
		defer file.Close()
		if err := cache.Verify(file, digest); err != nil { // a power cut can spare the ending, and not this
			return localError{err}
		}
		return t.agent.server.upload(ctx, file)
	}, codes.InvalidArgument)
}
