package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"pooler/internal/config"
)

const (
	checkCommand      = "check"
	convertCommand    = "convert"
	completionCommand = "completion"
	planCommand       = "plan"
)

// An invocation is what the command line asks for.
type invocation struct {
	args    []string
	usage   string
	command string // command is empty to run the pooler.
	source  config.Source
	shell   string // shell is the argument of the completion command.
	plan    *planRequest
	verbose int
	user    string

	daemon, takeOver, quiet, version, help bool
}

func (c *invocation) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("pooler", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&c.source.URL, "url", "", "pool the server at `URL`, with no file (or set POOLER_URL)")
	flags.BoolVarP(&c.daemon, "daemon", "d", false, "run in the background; needs the pidfile setting")
	flags.BoolVarP(&c.takeOver, "reboot", "R", false, "take the listeners and clients over from the running pooler")
	flags.BoolVarP(&c.quiet, "quiet", "q", false, "do not log to standard error")
	flags.CountVarP(&c.verbose, "verbose", "v", "add debug lines to the log")
	flags.StringVarP(&c.user, "user", "u", "", "run as the system user `NAME`")
	flags.BoolVarP(&c.version, "version", "V", false, "print the version")
	flags.BoolVarP(&c.help, "help", "h", false, "print this help")
	return flags
}

func parseArgs(args, environ []string) (*invocation, error) {
	c := &invocation{args: args, source: config.Source{Environ: environ, Overrides: map[string]string{}}}
	if len(args) > 0 && args[0] == planCommand {
		return c, c.parsePlan(args[1:])
	}
	flags := c.flags()
	c.usage = fmt.Sprintf(usage, flagUsages(flags))
	if err := flags.Parse(args); err != nil || c.help || c.version {
		return c, err
	}

	if c.verbose > 0 {
		c.source.Overrides["verbose"] = strconv.Itoa(c.verbose)
	}
	if c.user != "" {
		c.source.Overrides["user"] = c.user
	}
	files := flags.Args()
	if flags.Arg(0) == completionCommand {
		if len(files) != 2 || completionScripts()[files[1]] == "" {
			return nil, errors.New("give one shell: bash, fish or zsh")
		}
		c.command, c.shell = completionCommand, files[1]
		return c, nil
	}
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

// usage is a format that takes the list of flags. A test starts the pooler with its example file.
const usage = `pooler is a PostgreSQL connection pooler.

Usage:
  pooler [FLAGS] --url URL  pool one server, for one user
  pooler [FLAGS] FILE       run with a TOML file, or with PgBouncer's .ini
  pooler check FILE         validate a configuration without starting
  pooler convert FILE.ini   print TOML that behaves the same
  pooler plan FLAGS         see whether a deployment fits its server; has its own --help
  pooler completion SHELL   print the completion script for bash, fish or zsh

Flags:
%s
Start it, then connect to port 6432 with the same user and password:
  pooler --url postgres://app:secret@db.example.com:5432/app
  psql postgres://app:secret@127.0.0.1:6432/app
  psql postgres://app:secret@127.0.0.1:6432/pgbouncer -c 'SHOW HELP'

That is transaction pooling over 20 server connections. For more users, write a file:
  [pooler]
  auth_file = "userlist.txt"  # a line for each user: "app" "secret"
  admin_users = ["app"]
  [databases."*"]
  host = "db.example.com"

POOLER_<SETTING> overrides a setting, as in POOLER_LISTEN_ADDR='*',
POOLER_DEFAULT_POOL_SIZE=50 or POOLER_HTTP_ADDR=127.0.0.1:9127 (status page and metrics).
SHOW CONFIG lists the settings, and docs/reference/settings.md explains them.
`

// flagUsages blanks the value that the library offers for a plain flag, which nobody types.
func flagUsages(flags *pflag.FlagSet) string {
	const value = "[=true|false]"
	return strings.ReplaceAll(flags.FlagUsages(), value, strings.Repeat(" ", len(value)))
}
