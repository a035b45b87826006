package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"pooler/internal/config"
)

const (
	checkCommand   = "check"
	convertCommand = "convert"
)

const usage = `pooler is a PostgreSQL connection pooler.

Usage:
  pooler [FLAGS] FILE       run with a TOML file, or with PgBouncer's .ini
  pooler [FLAGS] --url postgres://user:password@host:port/database
  pooler check FILE         validate a configuration without starting
  pooler convert FILE.ini   print TOML that behaves the same

Flags:
%s
POOLER_<SETTING> overrides a setting, as in POOLER_LISTEN_PORT=7432.
The settings are listed in docs/configuration.md.
`

// An invocation is what the command line asks for.
type invocation struct {
	args    []string
	usage   string
	command string // empty: run the pooler
	source  config.Source

	daemon, takeOver, quiet, version, help bool
}

func parseArgs(args, environ []string) (*invocation, error) {
	c := &invocation{args: args, source: config.Source{Environ: environ, Overrides: map[string]string{}}}
	flags := pflag.NewFlagSet("pooler", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&c.source.URL, "url", "", "pool the server at `URL`, with no file (or set POOLER_URL)")
	flags.BoolVarP(&c.daemon, "daemon", "d", false, "run in the background; needs the pidfile setting")
	flags.BoolVarP(&c.takeOver, "reboot", "R", false, "take the listeners and clients over from the running pooler")
	flags.BoolVarP(&c.quiet, "quiet", "q", false, "do not log to standard error")
	verbose := flags.CountP("verbose", "v", "add debug lines to the log")
	user := flags.StringP("user", "u", "", "run as the system user `NAME`")
	flags.BoolVarP(&c.version, "version", "V", false, "print the version")
	flags.BoolVarP(&c.help, "help", "h", false, "print this help")
	c.usage = fmt.Sprintf(usage, flags.FlagUsages())
	if err := flags.Parse(args); err != nil || c.help || c.version {
		return c, err
	}

	if *verbose > 0 {
		c.source.Overrides["verbose"] = strconv.Itoa(*verbose)
	}
	if *user != "" {
		c.source.Overrides["user"] = *user
	}
	files := flags.Args()
	if first := flags.Arg(0); first == checkCommand || first == convertCommand {
		c.command, files = first, files[1:]
	}
	switch {
	case len(files) > 1:
		return nil, errors.New("give only one configuration file")
	case len(files) == 1:
		c.source.File = files[0]
	case c.command == convertCommand:
		return nil, errors.New("give the file to convert")
	}
	return c, nil
}
