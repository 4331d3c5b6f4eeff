package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tree maps a path to a file's content, or to "-> target". A folder's path ends in a slash.
type tree map[string]string

func (files tree) write(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for name, content := range files {
		full := dir + "/" + name
		require.NoError(t, os.MkdirAll(filepath.Dir(full), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(strings.ReplaceAll(target, "$DIR", dir), full))
		} else if !strings.HasSuffix(name, "/") {
			require.NoError(t, os.WriteFile(full, []byte(content), 0o644))
		}
	}
	return dir
}

// readTree lists a folder only if it is empty.
func readTree(t *testing.T, dir string) tree {
	t.Helper()
	files := tree{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		delete(files, filepath.Dir(name)+"/")
		switch {
		case name == ".":
		case entry.IsDir():
			files[name+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(dir, name))
			files[name] = "-> " + target
			return err
		default:
			content, err := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
			return err
		}
		return nil
	}))
	return files
}

func packed(t testing.TB, dir string, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, Pack(&out, dir, names...))
	return out.Bytes()
}

func unpacked(t *testing.T, data []byte) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new")
	require.NoError(t, Unpack(bytes.NewReader(data), dir))
	return dir
}

// forged makes an archive of headers alone, as Pack never would.
func forged(t *testing.T, headers ...tar.Header) []byte {
	return compressed(t, asTar(t, headers...))
}

func asTar(t testing.TB, headers ...tar.Header) []byte {
	t.Helper()
	var plain bytes.Buffer
	files := tar.NewWriter(&plain)
	for _, header := range headers {
		require.NoError(t, files.WriteHeader(&header))
	}
	return plain.Bytes()
}

func compressed(t *testing.T, data []byte) []byte {
	t.Helper()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	return encoder.EncodeAll(data, nil)
}

func TestTreeComesBackAsItWas(t *testing.T) {
	files := tree{
		"site.yml": "- hosts: all\n", "empty": "", "files/nothing/": "", ".gitignore": "*.retry",
		"library/ping.py": "-> ../shared/ping.py", "shared/ping.py": "pong", "dangling": "-> nowhere",
		"large": strings.Repeat("0123456789", 300_000), "naïve name\n": "x", "latin1-\xe9": "y",
		strings.Repeat("long/", 60) + "name": "z",
	}
	withGit := maps.Clone(files)
	withGit[".git/config"], withGit["shared/.git"] = "secret", "gitdir: ../.git/modules/shared"
	assert.Equal(t, files, readTree(t, unpacked(t, packed(t, withGit.write(t)))))
	assert.Empty(t, readTree(t, unpacked(t, packed(t, t.TempDir()))))
}

func TestModesAreKeptAndFoldersStayWritable(t *testing.T) {
	dir := tree{"script": "", "key": "", "open": "", "setuid": "", "shut/file": ""}.write(t)
	for name, mode := range map[string]fs.FileMode{"script": 0o755, "key": 0o400, "open": 0o666, "setuid": 0o755 | fs.ModeSetuid, "shut": 0o550} {
		require.NoError(t, os.Chmod(filepath.Join(dir, name), mode))
	}
	t.Cleanup(func() { assert.NoError(t, os.Chmod(filepath.Join(dir, "shut"), 0o755)) })
	out := unpacked(t, packed(t, dir))
	for name, want := range map[string]fs.FileMode{"script": 0o755, "key": 0o400, "open": 0o666, "setuid": 0o755, "shut": 0o750 | fs.ModeDir} {
		info, err := os.Stat(filepath.Join(out, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode(), name)
	}
}

func TestSameTreeGivesSameBytes(t *testing.T) {
	files := tree{}
	for i := range 50 {
		files[fmt.Sprintf("d%d/f%d", i%5, i)] = strings.Repeat("x", i*500)
	}
	first, second := files.write(t), files.write(t)
	require.NoError(t, os.Chtimes(second+"/d1/f1", time.Unix(1, 0), time.Unix(1, 0)))
	assert.Equal(t, packed(t, first), packed(t, second))
	assert.Equal(t, packed(t, first, "d1", "d2"), packed(t, second, "d2", "d1", "d2"))
	require.NoError(t, os.Chmod(second+"/d1/f1", 0o755))
	assert.NotEqual(t, packed(t, first), packed(t, second))
}

func TestPackOfNamedEntries(t *testing.T) {
	dir := tree{"hosts": "web1", "group_vars/all.yml": "a: 1", "other": "no"}.write(t)
	assert.Equal(t, tree{"hosts": "web1", "group_vars/all.yml": "a: 1"}, readTree(t, unpacked(t, packed(t, dir, "hosts", "group_vars"))))
	assert.ErrorIs(t, Pack(io.Discard, dir, "absent"), fs.ErrNotExist)
	assert.ErrorContains(t, Pack(io.Discard, dir, ".."), "not the name of an entry")
}

func TestPackNeverFollowsALink(t *testing.T) {
	dir := tree{"secret": "s", "checkout/absolute": "-> $DIR/secret", "checkout/relative": "-> ../secret"}.write(t)
	assert.Equal(t, tree{"absolute": "-> " + dir + "/secret", "relative": "-> ../secret"}, readTree(t, unpacked(t, packed(t, dir+"/checkout"))))
}

func TestPackSelfContained(t *testing.T) {
	for name, c := range map[string]struct {
		files, want tree
		only        []string
	}{
		"links inside, and broken ones, are kept": {
			files: tree{"site/a": "A", "site/d/b": "-> ../a", "site/self": "-> .", "site/broken": "-> /no/such/file"},
			want:  tree{"a": "A", "d/b": "-> ../a", "self": "-> .", "broken": "-> /no/such/file"},
		},
		"links that come back in become relative": {
			files: tree{"site/a": "A", "site/d/absolute": "-> $DIR/site/a", "site/around": "-> ../site/a"},
			want:  tree{"a": "A", "d/absolute": "-> ../a", "around": "-> a"},
		},
		"targets within reach are copied, with their own links": {
			files: tree{"site/a": "A", "site/roles": "-> ../roles", "roles/x": "X", "roles/y": "-> x", "roles/back": "-> ../site/a", "roles/z": "-> ../z", "z": "Z"},
			want:  tree{"a": "A", "roles/x": "X", "roles/y": "-> x", "roles/back": "-> ../a", "roles/z": "Z"},
		},
		"dot-dot after a link means what it does on disk": {
			files: tree{"site/ext": "-> ../far/ext", "far/ext/": "", "far/a": "far", "site/a": "near", "site/b": "-> ext/../a"},
			want:  tree{"ext/": "", "a": "near", "b": "far"},
		},
		"folders that link to each other": {
			files: tree{"site/a": "-> ../a", "a/b": "-> ../b", "b/a": "-> ../a"},
			want:  tree{"a/b/a": "-> .."},
		},
		"a link to an entry that is not named": {
			files: tree{"site/hosts": "-> hosts.prod", "site/hosts.prod": "web1", "site/other": "no"},
			only:  []string{"hosts"},
			want:  tree{"hosts": "web1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := c.files.write(t)
			var out bytes.Buffer
			require.NoError(t, PackSelfContained(&out, nil, dir, dir+"/site", c.only...))
			assert.Equal(t, c.want, readTree(t, unpacked(t, out.Bytes())))
		})
	}

	t.Run("a target out of reach is refused", func(t *testing.T) {
		dir := tree{"password": "s", "repo/site/.vault_pass": "-> ../../password"}.write(t)
		var out bytes.Buffer
		err := PackSelfContained(&out, nil, dir+"/repo", dir+"/repo/site")
		assert.ErrorContains(t, err, dir+"/repo/site/.vault_pass is a link to "+dir+"/password, which is outside "+dir+"/repo")
		assert.Zero(t, out.Len())
	})
}

func TestPackRefusesWhatIsNotAFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir) // A socket's path must be short.
	require.NoError(t, syscall.Mkfifo("fifo", 0o600))
	socket, err := net.Listen("unix", "sock")
	require.NoError(t, err)
	defer socket.Close()
	assert.ErrorContains(t, Pack(io.Discard, dir, "fifo"), "fifo is a named pipe")
	assert.ErrorContains(t, Pack(io.Discard, dir, "sock"), "sock is a socket")
}

// Root can read every file, so this starts from the error that another user gets.
func TestUnreadableFileNamesTheRemedy(t *testing.T) {
	err := unreadable(&fs.PathError{Op: "open", Path: "site/key", Err: syscall.EACCES})
	assert.EqualError(t, err, "cannot read site/key: permission denied; make it readable, or move it out of the folder")
}

func TestFileThatChangesWhilePackedIsRefused(t *testing.T) {
	file := tree{"log": "12345"}.write(t) + "/log"
	for _, seen := range []int64{4, 6} {
		files := tar.NewWriter(io.Discard)
		require.NoError(t, files.WriteHeader(&tar.Header{Name: "log", Size: seen}))
		assert.ErrorContains(t, copyFile(files, file, seen, nil), "changed while it was being packed")
	}
}

func TestTooMuchIsRefusedBeforeItIsRead(t *testing.T) {
	dir := tree{"a": "", "b": ""}.write(t)
	require.NoError(t, os.Truncate(dir+"/a", MaxSize/2))
	require.NoError(t, os.Truncate(dir+"/b", MaxSize/2+1))
	var out bytes.Buffer
	assert.ErrorIs(t, Pack(&out, dir), ErrTooLarge)
	assert.Zero(t, out.Len())

	bomb := forged(t, tar.Header{Name: "bomb", Size: MaxSize + 1})
	assert.ErrorIs(t, Unpack(bytes.NewReader(bomb), t.TempDir()), ErrTooLarge)
	_, err := List(bytes.NewReader(bomb))
	assert.ErrorIs(t, err, ErrTooLarge)
}

func TestUnpackWritesNothingOutside(t *testing.T) {
	link := func(kind byte, name, target string) tar.Header {
		return tar.Header{Typeflag: kind, Name: name, Linkname: target}
	}
	dir := tree{"outside/kept": "kept"}.write(t)
	for name, headers := range map[string][]tar.Header{
		"dot-dot":           {{Name: "../outside/new"}},
		"absolute":          {{Name: dir + "/outside/new"}},
		"below a link":      {link(tar.TypeSymlink, "l", "../outside"), {Name: "l/new"}},
		"folder below link": {link(tar.TypeSymlink, "l", dir+"/outside"), {Name: "l/new/"}},
		"onto a link":       {link(tar.TypeSymlink, "l", "../outside/kept"), {Name: "l"}},
		"hard link":         {link(tar.TypeLink, "l", "../outside/kept")},
		"device":            {{Typeflag: tar.TypeChar, Name: "null"}},
	} {
		t.Run(name, func(t *testing.T) {
			data := forged(t, headers...)
			assert.Error(t, Unpack(bytes.NewReader(data), filepath.Join(dir, name)))
			assert.Equal(t, tree{"kept": "kept"}, readTree(t, dir+"/outside"))
			_, err := List(bytes.NewReader(data))
			assert.Error(t, err)
		})
	}
}

func TestDamagedArchiveIsRefused(t *testing.T) {
	whole := packed(t, tree{"a": strings.Repeat("abc", 100_000)}.write(t))
	flipped := slices.Clone(whole)
	flipped[len(flipped)-1] ^= 1
	for name, data := range map[string][]byte{"empty": nil, "text": []byte("- hosts: all"), "cut": whole[:len(whole)-2], "checksum": flipped} {
		assert.Error(t, Unpack(bytes.NewReader(data), t.TempDir()), name)
		_, err := List(bytes.NewReader(data))
		assert.Error(t, err, name)
	}
}

func TestReadsWhatTarWrites(t *testing.T) {
	dir := tree{"a/b/file": "text", "link": "-> a/b"}.write(t)
	require.NoError(t, os.Link(dir+"/a/b/file", dir+"/hard"))
	for _, members := range [][]string{{"."}, {"a/b/file", "hard", "link"}} {
		plain, err := exec.Command("tar", append([]string{"-cf", "-", "-C", dir}, members...)...).Output()
		require.NoError(t, err, "this test needs tar")
		data := compressed(t, plain)
		assert.Equal(t, readTree(t, dir), readTree(t, unpacked(t, data)))
		listing, err := List(bytes.NewReader(data))
		require.NoError(t, err)
		assert.True(t, listing.IsFile("hard") && listing.IsFile("link/file") && listing.IsDir("a"))
	}
}

func TestListingAgreesWithTheUnpackedTree(t *testing.T) {
	data := packed(t, tree{
		"f": "x", "d/f": "y", "d/e/": "", "deep": "-> d/e", "lf": "-> d/f", "chain": "-> lf", "d/up": "-> ..",
		"loop": "-> loop", "out": "-> ../f", "abs": "-> /f", "broken": "-> none",
	}.write(t))
	listing, err := List(bytes.NewReader(data))
	require.NoError(t, err)
	dir := unpacked(t, data)
	parts := []string{"f", "d", "e", "deep", "lf", "chain", "up", "loop", "out", "abs", "broken", "."}
	names := []string{"deep/../f", "deep/../e", "f/../f", "none/../f", "../f", "d/", "f/", "d//f"}
	for _, a := range parts {
		names = append(names, a)
		for _, b := range parts {
			names = append(names, a+"/"+b, "d/"+a+"/"+b)
		}
	}
	for _, name := range names {
		info, err := os.Stat(dir + "/" + name)
		assert.Equal(t, err == nil && !info.IsDir(), listing.IsFile(name), name)
		assert.Equal(t, err == nil && info.IsDir(), listing.IsDir(name), name)
	}
}

func BenchmarkUnpack(b *testing.B) {
	for _, count := range []int{1, 500} {
		files := tree{}
		for i := range count {
			files[fmt.Sprintf("roles/r%d/tasks/t%d.yml", i/10, i)] = strings.Repeat("- debug: {msg: hello}\n", 50)
		}
		data, dir := packed(b, files.write(b)), b.TempDir()
		b.Run(fmt.Sprint(count, "files"), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				require.NoError(b, Unpack(bytes.NewReader(data), fmt.Sprint(dir, "/", i)))
			}
		})
	}
}
