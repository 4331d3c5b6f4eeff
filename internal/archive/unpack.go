package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// Unpack writes an archive's tree into dir, which it creates if need be. It writes nothing outside
// dir, and replaces no file. Permissions are kept whatever the umask, except that the owner may
// always change a folder, so that a job can write there and the tree can be removed.
func Unpack(r io.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, buffer: make([]byte, copyBufferSize)}
	defer u.leave()
	return read(r, u.write)
}

type unpacker struct {
	root   *os.Root
	buffer []byte
	// The last entry's folder stays open: a Root would otherwise open each parent for each file.
	folder     *os.Root
	folderName string
}

func (u *unpacker) write(header *tar.Header, content io.Reader) error {
	if err := u.enter(path.Dir(header.Name)); err != nil {
		return err
	}
	name, mode := path.Base(header.Name), fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		if err := u.folder.MkdirAll(name, 0o700); err != nil {
			return err
		}
		return u.folder.Chmod(name, mode|0o700)
	case tar.TypeSymlink:
		return u.folder.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return u.root.Link(header.Linkname, header.Name)
	}
	file, err := u.folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The file's own ReadFrom, hidden here, would allocate a buffer each time.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, u.buffer)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

func (u *unpacker) enter(name string) error {
	if name == u.folderName {
		return nil
	}
	folder, err := u.root.OpenRoot(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = u.root.MkdirAll(name, 0o755); err == nil {
			folder, err = u.root.OpenRoot(name)
		}
	}
	if err != nil {
		return err
	}
	u.leave()
	u.folder, u.folderName = folder, name
	return nil
}

func (u *unpacker) leave() {
	if u.folder != nil {
		u.folder.Close()
	}
}
