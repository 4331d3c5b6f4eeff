//go:build !linux

package demo

import "syscall"

// Nodes are Linux, and elsewhere `outlast up` says so at once. This lets the client commands build.
func childAttributes() *syscall.SysProcAttr { return nil }
