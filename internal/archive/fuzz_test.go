package archive

import (
	"archive/tar"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// withChecksums mends that of each header, or hardly any change to one would get past the tar reader.
func withChecksums(data []byte) []byte {
	data = bytes.Clone(data)
	for header := range slices.Chunk(data, block) {
		if len(header) == block && string(header[257:262]) == "ustar" {
			sum := 0
			copy(header[148:156], "        ")
			for _, b := range header {
				sum += int(b)
			}
			copy(header[148:], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return data
}

func FuzzWhatListTakesUnpackTakes(f *testing.F) {
	file := tar.Header{Name: "a"}
	f.Add(asTar(f, tar.Header{Typeflag: tar.TypeSymlink, Name: "to-nothing"}))
	f.Add(asTar(f, file, tar.Header{Typeflag: tar.TypeLink, Name: "b", Linkname: "absent/../a"}))
	f.Add(asTar(f, tar.Header{Name: strings.Repeat("x", 256)}))
	f.Add(append(asTar(f, tar.Header{Name: "filled", Size: 5}), make([]byte, block)...))
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "./c", "a/b", "a/b/c", "b/../d", "d//e", ".", "é", strings.Repeat("long/", 30) + "f"}
	kinds := []byte{tar.TypeReg, tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}
	for range 40 {
		headers := make([]tar.Header, 1+random.IntN(3))
		for i := range headers {
			headers[i] = tar.Header{
				Typeflag: kinds[random.IntN(len(kinds))], Name: names[random.IntN(len(names))], Linkname: names[random.IntN(len(names))], Mode: random.Int64N(0o1000),
			}
		}
		f.Add(asTar(f, headers...))
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		data := compressed(t, withChecksums(plain))
		files, err := List(bytes.NewReader(data))
		if err != nil {
			return
		}
		_, err = Describe(bytes.NewReader(data))
		require.NoError(t, err)
		root, err := os.OpenRoot(unpacked(t, data))
		require.NoError(t, err)
		defer root.Close()
		for name, entry := range files.entries {
			info, err := root.Lstat(name)
			require.NoError(t, err)
			require.Equal(t, map[byte]os.FileMode{tar.TypeDir: os.ModeDir, tar.TypeSymlink: os.ModeSymlink}[entry.kind], info.Mode().Type(), name)
		}
	})
}
