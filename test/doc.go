// Package test uses the built binary as people do: as processes, through its command line, gRPC and REST.
package test
