package mask

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxEncoded is the longest secret that is looked for in URLs and base64. Each spelling costs memory.
	maxEncoded = 16 << 10
	// minBase64 keeps unrelated base64 from matching by chance.
	minBase64 = 6
	// maxFolded is two of YAML's lines.
	maxFolded = 160
)

// commonLine matches the lines that keys and certificates share with others of their kind. The first line of an
// OpenSSH key's data is public, unless the data is not wrapped.
var commonLine = regexp.MustCompile(`^(-----(BEGIN|END) [A-Z0-9 ]+-----|Proc-Type: 4,ENCRYPTED|b3BlbnNzaC1rZXktdjE[A-Za-z0-9+/]{0,57})$`)

// Spellings returns the texts to hide for one secret.
func Spellings(secret string) []string {
	if TooShort(secret) {
		return nil
	}
	trimmed := strings.TrimSpace(secret)
	all := append(escaped(trimmed), foldedThenEscaped(trimmed)...)
	for _, line := range strings.FieldsFunc(trimmed, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line == trimmed || !commonLine.MatchString(line) {
			all = append(append(all, escaped(line)...), pastAnEarlyBreak(line))
		}
	}
	if len(secret) <= maxEncoded {
		all = slices.Concat(all, inURLs(trimmed), inBase64(trimmed))
		// These leave nothing of `echo $SECRET | base64`, or of a file that holds it.
		for _, whole := range []string{secret, trimmed, trimmed + "\n"} {
			all = append(all, base64.StdEncoding.EncodeToString([]byte(whole)))
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), TooShort)
}

// pastAnEarlyBreak is what remains of a long secret if a line is wrapped before the automaton allows for that.
func pastAnEarlyBreak(line string) string {
	const enough = 12
	if countSymbols(line) < enough {
		return ""
	}
	start := 0
	for skipped := 0; start < len(line) && (skipped < breakDepth-1 || !utf8.RuneStart(line[start])); start++ {
		if kinds[line[start]] == symbol {
			skipped++
		}
	}
	return line[start:]
}

// foldedThenEscaped is for YAML within JSON, where a space may have become a line feed, and that a letter.
func foldedThenEscaped(text string) (all []string) {
	if len(text) > maxFolded {
		return nil
	}
	for i, r := range text {
		if r == ' ' {
			all = append(all, text[:i]+`\n`+text[i:])
		}
	}
	return all
}

// An escaping says how a language writes characters in a string, apart from quotes and backslashes.
type escaping struct {
	// letters are those that it has for control characters, as n for a line feed.
	letters string
	// keeps says which other characters it leaves as they are.
	keeps func(rune) bool
	write func(rune) string
}

var controlLetters = map[rune]rune{0: '0', '\a': 'a', '\b': 'b', '\t': 't', '\n': 'n', '\v': 'v', '\f': 'f', '\r': 'r', 0x1b: 'e', 0x85: 'N', 0xa0: '_'}

var escapings = []escaping{
	// JSON: the least, ASCII only, and Go's.
	{"btnfr", func(r rune) bool { return r >= ' ' }, inUTF16},
	{"btnfr", isPrintableASCII, inUTF16},
	{"btnfr", func(r rune) bool { return r >= ' ' && !strings.ContainsRune("<>&\u2028\u2029", r) }, inUTF16},
	// Python's repr, of text and of bytes.
	{"tnr", unicode.IsPrint, func(r rune) string { return byWidth(r, `\x%02x`, `\u%04x`, `\U%08x`) }},
	{"tnr", isPrintableASCII, func(r rune) string { return `\x` + strings.ReplaceAll(fmt.Sprintf("% x", string(r)), " ", `\x`) }},
	// YAML's double quotes, with and without Unicode.
	{"0abtnvfreN_", func(r rune) bool { return unicode.IsPrint(r) && r <= 0xffff }, inYAML},
	{"0abtnvfreN_", isPrintableASCII, inYAML},
}

func isPrintableASCII(r rune) bool { return r >= ' ' && r <= '~' }

func inUTF16(r rune) string {
	if high, low := utf16.EncodeRune(r); r > 0xffff {
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func inYAML(r rune) string { return byWidth(r, `\x%02X`, `\u%04X`, `\U%08X`) }

func byWidth(r rune, oneByte, twoBytes, more string) string {
	switch {
	case r <= 0xff:
		return fmt.Sprintf(oneByte, r)
	case r <= 0xffff:
		return fmt.Sprintf(twoBytes, r)
	default:
		return fmt.Sprintf(more, r)
	}
}

// escaped returns the text itself, and as each language writes it.
func escaped(text string) []string {
	all := []string{text}
	for _, e := range escapings {
		var out strings.Builder
		for _, r := range text {
			if e.keeps(r) {
				out.WriteRune(r)
			} else if letter := controlLetters[r]; strings.ContainsRune(e.letters, letter) {
				out.WriteString(`\` + string(letter))
			} else {
				out.WriteString(e.write(r))
			}
		}
		if out.String() != text {
			all = append(all, out.String())
		}
	}
	return all
}

// urlStyles are the signs that each encoder leaves alone. One that leaves a space writes it as a plus.
var urlStyles = []string{
	"-_.~", "-_.~ ", // the strictest, for a path and for a query
	"-_.~/",         // Python's quote, and Jinja's urlencode
	"-_.~!*'()",     // JavaScript
	"-_.* ", "-_. ", // browsers' forms and Java; PHP
	"-_.~$&+=:@", "-_.~$&+,;=", // Go, in a path and as a password
}

func inURLs(text string) (all []string) {
	for _, kept := range urlStyles {
		for _, format := range []string{"%%%02X", "%%%02x"} {
			var out []byte
			for _, c := range []byte(text) {
				switch keeps := strings.IndexByte(kept, c) >= 0; {
				case keeps && c == ' ':
					out = append(out, '+')
				case keeps || c < utf8.RuneSelf && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))):
					out = append(out, c)
				default:
					out = fmt.Appendf(out, format, c)
				}
			}
			all = append(all, string(out))
		}
	}
	return all
}

// inBase64 returns the characters that depend on the text alone, for each place where it can start in longer data.
func inBase64(text string) (all []string) {
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, before), text...))
			if core := encoded[(before*8+5)/6 : (before+len(text))*8/6]; len(core) >= minBase64 {
				all = append(all, core)
			}
		}
	}
	return all
}
