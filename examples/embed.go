// Package examples builds the example that `outlast demo` runs into the binary.
package examples

import "embed"

// Files holds the folder release.
//
//go:embed release
var Files embed.FS
