// Command pooler is a PostgreSQL connection pooler. This package holds its flags, signals and wiring.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/daemon"
	"pooler/internal/proxy"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(run(os.Args[1:], os.Environ(), os.Stdout, os.Stderr)) }

func run(args, environ []string, stdout, stderr io.Writer) int {
	call, misuse := parseArgs(args, environ)
	var err error
	if misuse == nil {
		err = call.perform(stdout, stderr)
	}
	if errors.Is(err, config.ErrNoSource) || errors.Is(err, errNoCeiling) {
		misuse = err
	}
	// There is nowhere left to report a failure of these writes.
	switch {
	case misuse != nil:
		_, _ = fmt.Fprintf(stderr, "pooler: %v\nTry pooler --help.\n", misuse)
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
		if err = c.start(parent, stderr); err != nil {
			parent.Report(err)
		}
	}
	return err
}

func (c *invocation) start(parent *daemon.Parent, stderr io.Writer) error {
	cfg, err := config.Load(c.source)
	if err != nil {
		return err
	}
	if c.daemon && parent == nil {
		if cfg.PidFile == "" {
			return errors.New("--daemon needs the pidfile setting")
		}
		return daemon.Detach(c.args, c.source.Environ)
	}
	if c.quiet {
		stderr = io.Discard
	}
	return serve(cfg, c.takeOver, parent, stderr)
}

// check reads everything that a start would, and opens no socket, log or pidfile.
func check(source config.Source, stdout, stderr io.Writer) error {
	cfg, err := config.Load(source)
	if err != nil {
		return err
	}
	prepared, err := proxy.Prepare(cfg)
	if err != nil {
		return err
	}
	for _, warning := range append(cfg.Warnings(), prepared.Warnings()...) {
		if _, err := fmt.Fprintln(stderr, "pooler: warning:", warning); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(stdout, "the configuration is valid")
	return err
}

// convert reads the file alone: variables and flags will override the result as they did the original.
func convert(file string, stdout io.Writer) error {
	cfg, err := config.Load(config.Source{File: file})
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, cfg.TOML())
	return err
}
