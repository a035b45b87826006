// Command pooler is a PostgreSQL connection pooler. This package holds its flags, signals and wiring.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"pooler/internal/admin"
	"pooler/internal/config"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

const usage = `pooler is a PostgreSQL connection pooler.

Usage:
  pooler FILE.toml
  pooler --url postgres://user:password@host:port/database

Flags:
%s
POOLER_<SETTING> overrides a setting, as in POOLER_LISTEN_PORT=7432.
The settings are listed in docs/configuration.md.
`

func main() { os.Exit(run(os.Args[1:], os.Environ(), os.Stdout, os.Stderr)) }

func run(args, environ []string, stdout, stderr io.Writer) int {
	flags := pflag.NewFlagSet("pooler", pflag.ContinueOnError)
	url := flags.String("url", "", "pool the server at `URL`, with no file (or set POOLER_URL)")
	version := flags.BoolP("version", "V", false, "print the version")
	help := flags.BoolP("help", "h", false, "print this help")

	exit := func(status int, out io.Writer, text string) int {
		_, _ = io.WriteString(out, text) // there is nowhere left to report a failure
		return status
	}
	misused := func(err error) int {
		return exit(exitUsage, stderr, fmt.Sprintf("pooler: %v\nTry pooler --help.\n", err))
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return misused(err)
	case *help:
		return exit(0, stdout, fmt.Sprintf(usage, flags.FlagUsages()))
	case *version:
		return exit(0, stdout, admin.Version()+"\n")
	case flags.NArg() > 1:
		return misused(errors.New("give only one configuration file"))
	}

	cfg, err := config.Load(config.Source{File: flags.Arg(0), URL: *url, Environ: environ})
	if errors.Is(err, config.ErrNoSource) {
		return misused(err)
	}
	if err == nil {
		err = serve(cfg, stderr)
	}
	if err != nil {
		return exit(exitFailure, stderr, fmt.Sprintf("pooler: %v\n", err))
	}
	return 0
}
