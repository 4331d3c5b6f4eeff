package main

import "context"

// slots is how many commands every system may run at once.
const slots = 16

// A starter starts a system on fresh data, and returns once it can take work.
type starter func(context.Context, *sandbox) (system, error)

// A system is something that runs commands.
type system struct {
	version string
	// define makes a job that runs these commands one after another, and retries none. It is not timed.
	define func(ctx context.Context, steps ...command) (submit, error)
	// outlast is nil for the others, which lack what some measures are of.
	outlast *outlastClient
}

// A command is a program and its arguments.
type command []string

// A submit launches a job with one call, and does not wait for it.
type submit func(context.Context) (await, error)

// An await returns when the job has ended, with nil only if it succeeded.
type await func(context.Context) error

func (s submit) andAwait(ctx context.Context) error {
	wait, err := s(ctx)
	if err != nil {
		return err
	}
	return wait(ctx)
}
