// Package gateway is the only public door: gRPC and REST on one port.
//
// It checks each call's token and passes the call to the service that owns it. It reads `token`
// records, and writes only the first.
package gateway
