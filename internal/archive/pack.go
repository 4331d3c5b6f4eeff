package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// Pack writes all of dir, or only the named entries directly in it. It keeps permissions, empty
// folders and symbolic links, and leaves out times, owners and anything named .git.
//
// It never follows a link below dir, so it is safe on a tree that came from elsewhere.
func Pack(w io.Writer, dir string, names ...string) error {
	return pack(w, &walker{}, dir, names)
}

// A Screen says whether a file is packed. Its error refuses the whole folder. With nil, every file is.
type Screen func(path string, file fs.FileInfo) (pack bool, err error)

// PackSelfContained is Pack for a user's own folder, whose links must lead to the same content on
// another machine. A link to something that is not being packed is replaced by a copy of its target
// if that lies within the folder named by reach. Any other is refused: people keep secrets at the
// far end of such links.
func PackSelfContained(w io.Writer, screen Screen, reach, dir string, names ...string) error {
	reach, err := realPath(reach)
	if err != nil {
		return err
	}
	return pack(w, &walker{reach: reach, screen: screen}, dir, names)
}

func pack(w io.Writer, tree *walker, dir string, names []string) error {
	dir, err := realPath(dir)
	if err != nil {
		return err
	}
	// A first pass reads no file, so a tree that is too large is refused at once.
	var total tally
	tree.visit = func(header *tar.Header, source string) error {
		if err := total.add(header.Name, header.Linkname, header.Size); err != nil {
			return fmt.Errorf("%s, counted as far as %s, is %w", dir, header.Name, err)
		}
		return nil
	}
	if err := tree.walk(dir, names); err != nil {
		return err
	}

	// Every job allocates the window again to unpack, so it is small.
	packed, err := zstd.NewWriter(&limitedWriter{Writer: w}, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	files := tar.NewWriter(&limitedWriter{Writer: packed})
	buffer := make([]byte, copyBufferSize)
	tree.visit = func(header *tar.Header, source string) error {
		if err := files.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		return copyFile(files, source, header.Size, buffer)
	}
	if err := tree.walk(dir, names); err != nil {
		return err
	}
	if err := files.Close(); err != nil {
		return err
	}
	return packed.Close()
}

func copyFile(w io.Writer, source string, size int64, buffer []byte) error {
	file, err := os.Open(source)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	// One byte more than expected shows that the file has grown.
	n, err := io.CopyBuffer(w, io.LimitReader(file, size+1), buffer)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && n != size {
		return fmt.Errorf("%s changed while it was being packed; try again when nothing writes to it", source)
	}
	return err
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

func unreadable(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot read %s: %w; make it readable, or move it out of the folder", cause.Path, cause.Err)
	}
	return err
}
