package display

import "bytes"

const (
	escape = 0x1b
	// Anything longer is no colour, and passes: this bounds what is held back.
	maxColorBytes = 128
)

// ColorFilter removes colour (SGR) sequences from a stream, wherever it is cut into pieces, and
// passes every other byte.
type ColorFilter struct {
	held []byte // what may be the start of a sequence
}

// Filter returns what can be shown now that data has come.
func (f *ColorFilter) Filter(data []byte) []byte {
	kept := make([]byte, 0, len(f.held)+len(data))
	for len(data) > 0 {
		if len(f.held) == 0 {
			start := bytes.IndexByte(data, escape)
			if start < 0 {
				return append(kept, data...)
			}
			kept, f.held, data = append(kept, data[:start]...), append(f.held, escape), data[start+1:]
			continue
		}
		next, opened := data[0], len(f.held) > 1
		switch {
		case opened && next == 'm':
			f.held, data = f.held[:0], data[1:]
		case !opened && next == '[', opened && isParameter(next) && len(f.held) < maxColorBytes:
			f.held, data = append(f.held, next), data[1:]
		default:
			kept, f.held = append(kept, f.held...), f.held[:0]
		}
	}
	return kept
}

// Rest returns what was held back when the stream ended.
func (f *ColorFilter) Rest() []byte {
	rest := f.held
	f.held = nil
	return rest
}

func isParameter(b byte) bool { return '0' <= b && b <= '9' || b == ':' || b == ';' }
