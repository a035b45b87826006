// Command pooler is a PostgreSQL connection pooler. This package holds its flags, signals and wiring.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/process/daemon"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(run(os.Args[1:], os.Environ(), os.Stdout, os.Stderr)) }

func run(args, environ []string, stdout, stderr io.Writer) int {
	call, usageErr := parseArgs(args, environ)
	var err error
	if usageErr == nil {
		err = call.perform(stdout, stderr)
	}
	if errors.Is(err, config.ErrNoSource) || errors.Is(err, errNoCeiling) {
		usageErr = err
	}
	// There is nowhere left to report a failure of these writes.
	switch {
	case usageErr != nil:
		_, _ = fmt.Fprintf(stderr, "pooler: %v\nTry pooler --help.\n", usageErr)
		return exitUsage
	case err != nil:
		_, _ = fmt.Fprintf(stderr, "pooler: %v\n", err)
		return exitFailure
	}
	return 0
}

func (c *invocation) perform(stdout, stderr io.Writer) (err error) {
	switch {
	case c.help:
		_, err = io.WriteString(stdout, c.usage)
	case c.version:
		_, err = fmt.Fprintln(stdout, admin.Version())
	case c.command == checkCommand:
		err = check(c.source, stdout, stderr)
	case c.command == completionCommand:
		err = writeCompletion(stdout, c.shell)
	case c.command == planCommand:
		err = c.plan.run(c.source, stdout)
	case c.command == convertCommand:
		err = convert(c.source.File, stdout)
	default:
		parent := daemon.WaitingParent(c.source.Environ)
		err = c.start(parent, stderr)
		if err != nil {
			parent.Report(err)
		}
	}
	return err
}
