package spool

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/outlast-run/outlast/internal/archive"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// MaxInline is the largest content that an ending holds itself.
const MaxInline = 8 << 10

// Upload is where a blob that the ending names waits for the agent.
func (d Dir) Upload(digest string) string { return filepath.Join(d.join(uploadsName), digest) }

// Keep saves a blob for the agent to upload, and returns its digest.
func (d Dir) Keep(write func(io.Writer) error) (digest string, err error) {
	if err := os.MkdirAll(d.join(uploadsName), 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(d.join(uploadsName), "draft")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	if err := errors.Join(write(io.MultiWriter(file, hash)), file.Close()); err != nil {
		os.Remove(file.Name()) // on a full disk, the ending needs the room
		return "", err
	}
	digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	return digest, os.Rename(file.Name(), d.Upload(digest))
}

// KeepContent is Keep for data that goes into the ending itself if it is small. No data gives nil.
func (d Dir) KeepContent(data []byte) (*storev1.Content, error) {
	switch {
	case len(data) == 0:
		return nil, nil
	case len(data) <= MaxInline:
		return &storev1.Content{Place: &storev1.Content_Inline{Inline: data}}, nil
	}
	digest, err := d.Keep(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &storev1.Content{Place: &storev1.Content_Digest{Digest: digest}}, nil
}

var validDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// KeepShared takes over a blob that was kept in d.Shared. The job may have put anything in its place.
func (d Dir) KeepShared(digest string) error {
	if !validDigest.MatchString(digest) {
		return errors.New("its name is no digest")
	}
	shared, err := os.OpenRoot(string(d.Shared()))
	if err != nil {
		return err
	}
	defer shared.Close()
	file, err := shared.OpenFile(filepath.Join(uploadsName, digest), os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a FIFO would hang
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > archive.MaxSize {
		return errors.New("it is not a regular file that the server would take")
	}
	kept, err := d.Keep(func(w io.Writer) error {
		_, err := io.CopyN(w, file, info.Size())
		return err
	})
	if err == nil && kept != digest {
		return errors.New("it does not match its digest")
	}
	return err
}
