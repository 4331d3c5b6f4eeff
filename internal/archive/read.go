package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	copyBufferSize = 64 << 10
	// maxWindow admits what the zstd program writes at any of its ordinary levels.
	maxWindow = 32 << 20
)

// read calls visit with each entry, its name made clean and known to stay inside the tree. It also
// takes what the tar program writes: names that start with "./", hard links and unlisted parents.
func read(r io.Reader, visit func(header *tar.Header, content io.Reader) error) error {
	packed, err := zstd.NewReader(&limitedReader{Reader: r},
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return err
	}
	defer packed.Close()
	stream := &limitedReader{Reader: packed}
	files := tar.NewReader(stream)
	var total tally
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damaged(err)
		}
		if err := total.add(header.Name, header.Linkname, header.Size); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink:
		case tar.TypeXGlobalHeader:
			continue
		default:
			return fmt.Errorf("the archive's entry %.200q is not a file, folder or link", header.Name)
		}
		if !filepath.IsLocal(header.Name) {
			return fmt.Errorf("the archive's entry %.200q lies outside its folder", header.Name)
		}
		if header.Name = path.Clean(header.Name); header.Name == "." {
			continue
		}
		if err = settle(header); err == nil {
			err = visit(header, files)
		}
		if err != nil {
			return fmt.Errorf("the archive's entry %.200q: %w", header.Name, err)
		}
	}
	// The checksum comes last.
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return damaged(err)
	}
	if stream.count == 0 {
		return damaged(io.ErrUnexpectedEOF)
	}
	return nil
}

// settle makes a hard link's target clean, and refuses an entry that Linux could not create.
func settle(header *tar.Header) error {
	for part := range strings.SplitSeq(header.Name, "/") {
		if len(part) > maxPart {
			return fmt.Errorf("a part of its path has more than %d bytes; shorten that", maxPart)
		}
	}
	switch {
	case header.Typeflag == tar.TypeLink:
		header.Linkname = path.Clean(header.Linkname)
	case header.Typeflag == tar.TypeSymlink && header.Linkname == "":
		return errors.New("it is a link with no target")
	}
	return nil
}

func damaged(err error) error {
	if errors.Is(err, ErrTooLarge) {
		return err
	}
	return fmt.Errorf("cannot read the archive as a tar file compressed with zstd: %w", err)
}
