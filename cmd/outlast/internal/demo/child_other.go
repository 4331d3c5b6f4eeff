//go:build !linux

package demo

import "syscall"

// Only Linux runs jobs. This lets the client commands build elsewhere.
func childAttributes() *syscall.SysProcAttr { return nil }
