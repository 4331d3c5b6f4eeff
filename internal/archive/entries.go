package archive

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Describe reads a whole archive, and returns enough of it to check its paths and to compare it with another.
func Describe(r io.Reader) (*outlastv1.ArchiveListing, error) {
	described, sums := &outlastv1.ArchiveListing{}, map[string][]byte{}
	buffer := make([]byte, copyBufferSize)
	err := read(r, func(header *tar.Header, content io.Reader) error {
		entry := &outlastv1.ArchiveEntry{Path: asText(header.Name), Mode: uint32(header.Mode & 0o777)}
		switch header.Typeflag {
		case tar.TypeDir:
			entry.Path += "/"
		case tar.TypeSymlink:
			entry.Link = asText(header.Linkname)
		case tar.TypeLink:
			entry.Sha256 = sums[header.Linkname]
		default:
			hash := sha256.New()
			if _, err := io.CopyBuffer(hash, content, buffer); err != nil {
				return err
			}
			entry.Sha256 = hash.Sum(nil)
			sums[header.Name] = entry.Sha256
		}
		described.Entries = append(described.Entries, entry)
		return nil
	})
	return described, err
}

// asText escapes a name that is not UTF-8, which a message could not carry.
func asText(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strings.Trim(strconv.Quote(name), `"`)
}

// ListDescribed is List for an archive of which there is only a description.
func ListDescribed(described *outlastv1.ArchiveListing) (*Listing, error) {
	l := newListing()
	var total tally
	for _, entry := range described.GetEntries() {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: path.Clean(entry.Path), Linkname: entry.Link}
		if strings.HasSuffix(entry.Path, "/") {
			header.Typeflag = tar.TypeDir
		} else if entry.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if !filepath.IsLocal(entry.Path) {
			return nil, fmt.Errorf("the archive's entry %.200q lies outside its folder", entry.Path)
		}
		if err := total.add(header.Name, header.Linkname, 0); err != nil {
			return nil, err
		}
		if err := l.add(header); err != nil {
			return nil, fmt.Errorf("the archive's entry %.200q: %w", entry.Path, err)
		}
	}
	return l, nil
}

// Compare returns what differs between two archives, by path. A folder that comes or goes is named only if it is empty.
func Compare(before, after *outlastv1.ArchiveListing) (changes []*outlastv1.FileChange) {
	had, changed := map[string]*outlastv1.ArchiveEntry{}, map[string]outlastv1.Applied_Change{}
	for _, entry := range before.GetEntries() {
		had[entry.Path], changed[entry.Path] = entry, outlastv1.Applied_deleted
	}
	for _, entry := range after.GetEntries() {
		switch old := had[entry.Path]; {
		case old == nil:
			changed[entry.Path] = outlastv1.Applied_created
		case proto.Equal(old, entry):
			delete(changed, entry.Path)
		default:
			changed[entry.Path] = outlastv1.Applied_updated
		}
	}
	paths := slices.Sorted(maps.Keys(changed))
	for i, name := range paths {
		implied := strings.HasSuffix(name, "/") && changed[name] != outlastv1.Applied_updated && i+1 < len(paths) && strings.HasPrefix(paths[i+1], name)
		if !implied {
			changes = append(changes, &outlastv1.FileChange{Path: name, Change: changed[name]})
		}
	}
	return changes
}
