// Package damage helps to test what reads stored bytes.
package damage

import (
	"math/rand/v2"
	"runtime"
	"slices"
)

// Seeds returns some sound bytes, and then copies with a bit flipped, a byte replaced or the end cut off. They are the
// same each time.
func Seeds(sound []byte, copies int) [][]byte {
	random, seeds := rand.New(rand.NewPCG(1, 2)), [][]byte{sound}
	for i := range copies {
		data, at := slices.Clone(sound), random.IntN(len(sound))
		switch i % 3 {
		case 0:
			data[at] ^= 1 << random.IntN(8)
		case 1:
			data[at] = 0xff
		default:
			data = data[:at]
		}
		seeds = append(seeds, data)
	}
	return seeds
}

// Allocated is how many bytes the whole process allocates during a call, so no other test may run meanwhile.
func Allocated(call func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
