// Package artifacts holds what the nodes of a workflow leave for those that follow.
//
// Each value carries the rank of the node that left it, and the highest rank wins, by whichever path and
// in whichever order it arrives. So to pass artifacts on is only to name them. All but the newest lie in
// bundles, which nodes share, and which are read only when a job is given its variables.
package artifacts

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

// These bound a record: its own layers, in bytes, and the bundles that it names.
const (
	maxLoose   = 256
	maxBundles = 8
)

// Blobs is where bundles lie, as in a *blob.Store.
type Blobs interface {
	Upload(context.Context, io.Reader) (digest string, err error)
	Read(context.Context, *storev1.Content, proto.Message) error
}

// Size is at least what some artifacts take as variables. It takes nil.
func Size(a *storev1.Artifacts) (size int) {
	for _, layer := range a.GetLayers() {
		size += len(layer.Text)
	}
	for _, bundle := range a.GetBundles() {
		size += int(bundle.Size)
	}
	return size
}

// Digests names the blobs of some artifacts, which may be nil.
func Digests(all ...*storev1.Artifacts) (digests []string) {
	for _, a := range all {
		for _, bundle := range a.GetBundles() {
			digests = append(digests, bundle.Digest)
		}
	}
	return digests
}

// union is the artifacts of some nodes of one run.
type union struct {
	*pile
	// bundles are those not yet in the pile, largest first.
	bundles []*storev1.ArtifactBundle
}

func unionOf(parts []*storev1.Artifacts) (u union, err error) {
	u.pile = newPile()
	for _, part := range parts {
		u.bundles = append(u.bundles, part.GetBundles()...)
		if err := u.add(part.GetLayers()); err != nil {
			return u, err
		}
	}
	slices.SortFunc(u.bundles, func(a, b *storev1.ArtifactBundle) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Digest, b.Digest))
	})
	u.bundles = slices.CompactFunc(u.bundles, func(a, b *storev1.ArtifactBundle) bool { return a.Digest == b.Digest })
	return u, nil
}

// unpack moves bundles into the pile, smallest first, for as long as wanted holds.
func (u *union) unpack(ctx context.Context, blobs Blobs, wanted func(*storev1.ArtifactBundle) bool) error {
	for len(u.bundles) > 0 && wanted(u.bundles[len(u.bundles)-1]) {
		bundle, unpacked := u.bundles[len(u.bundles)-1], &storev1.Artifacts{}
		if err := blobs.Read(ctx, &storev1.Content{Place: &storev1.Content_Digest{Digest: bundle.Digest}}, unpacked); err != nil {
			return err
		}
		if err := u.add(unpacked.Layers); err != nil {
			return err
		}
		u.bundles = u.bundles[:len(u.bundles)-1]
	}
	return nil
}

// Read returns the values that win among the artifacts of some nodes of one run. Any may be nil.
func Read(ctx context.Context, blobs Blobs, parts ...*storev1.Artifacts) (vars.Set, error) {
	u, err := unionOf(parts)
	if err == nil {
		err = u.unpack(ctx, blobs, func(*storev1.ArtifactBundle) bool { return true })
	}
	if err != nil {
		return vars.Set{}, err
	}
	return u.merge()
}

// Join returns the artifacts of some nodes of one run as those of one, or nil if there are none. If it
// has made a bundle, the transaction that writes them must keep that digest.
func Join(ctx context.Context, blobs Blobs, parts ...*storev1.Artifacts) (joined *storev1.Artifacts, digest string, err error) {
	u, err := unionOf(parts)
	if err != nil {
		return nil, "", err
	}
	layers, _, err := u.sift()
	if err != nil || len(layers)+len(u.bundles) == 0 {
		return nil, "", err
	}
	if u.size <= maxLoose && len(u.bundles) <= maxBundles {
		return &storev1.Artifacts{Layers: layers, Bundles: u.bundles}, "", nil
	}

	// A bundle is packed again only with a good part as much, so a value is written a few times at most.
	err = u.unpack(ctx, blobs, func(smallest *storev1.ArtifactBundle) bool {
		return len(u.bundles) >= maxBundles || int(smallest.Size) <= 4*u.size
	})
	if err == nil {
		layers, _, err = u.sift()
	}
	if err != nil {
		return nil, "", err
	}
	data, err := proto.Marshal(&storev1.Artifacts{Layers: layers})
	if err == nil {
		digest, err = blobs.Upload(ctx, bytes.NewReader(data))
	}
	return &storev1.Artifacts{Bundles: append(u.bundles, &storev1.ArtifactBundle{Digest: digest, Size: int32(u.size)})}, digest, err
}
