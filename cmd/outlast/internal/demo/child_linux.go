package demo

import "syscall"

// childAttributes keep Ctrl-C from the server, whose jobs would outlast it and so have to be
// canceled first. Should the demo be killed, the server stops too.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
