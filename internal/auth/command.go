package auth

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

const (
	commandTimeout = 30 * time.Second
	// pipeTimeout ends the wait for a child of the command that keeps its output open.
	pipeTimeout = time.Second
)

// runCommand returns a program's output. Its standard error is dropped: a traced script prints secrets there.
func runCommand(ctx context.Context, arguments []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output := &boundedOutput{stop: cancel}
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Stdout = output
	command.WaitDelay = pipeTimeout
	switch err := command.Run(); {
	case output.overflowed:
		return "", tooLong()
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return string(output.text), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("it did not finish in time: %w", ctx.Err())
	default:
		return "", err
	}
}

// boundedOutput stops a command that prints more than a password and a line end.
type boundedOutput struct {
	text       []byte
	overflowed bool
	stop       func()
}

func (o *boundedOutput) Write(p []byte) (int, error) {
	if len(o.text)+len(p) > maxToken+len("\r\n") {
		o.overflowed = true
		o.stop()
		return 0, tooLong()
	}
	o.text = append(o.text, p...)
	return len(p), nil
}
