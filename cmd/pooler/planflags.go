package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"pooler/internal/observe/advice"
	"pooler/internal/server/budget"
)

const planUsage = `pooler plan adds up a deployment's connections, and exits with 1 if the server has too few.

Usage:
  pooler plan --max-connections N --app NAME=REPLICASxPOOL...
  pooler plan --url URL --app NAME=REPLICASxPOOL...

Flags:
%s
Example:
  pooler plan --max-connections 100 --app web=4x10 --max-replicas web=10 \
    --app worker=2x5 --app migration=1x5 --app cron=2 --app psql=1
`

// maxNumber keeps the product of three flag values within 64 bits.
const maxNumber = 1_000_000

// planRequest is what the flags of pooler plan ask for.
type planRequest struct {
	sum        budget.Sum
	url        string
	json, help bool

	appSpecs    []string
	maxReplicas map[string]int
	apps        []advice.App
	given       func(flag string) bool
}

func (r *planRequest) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("pooler plan", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringArrayVar(&r.appSpecs, "app", nil, "what connects, as `NAME=REPLICASxPOOL`, or NAME=N for N single connections; repeat it")
	flags.StringToIntVar(&r.maxReplicas, "max-replicas", nil, "an autoscaler ceiling, as `NAME=N`")
	flags.Lookup("max-replicas").DefValue = ""
	flags.IntVar(&r.sum.Ceiling, "max-connections", 0, "the server allows `N` connections")
	flags.IntVar(&r.sum.Reserved, "reserved", 3, "it reserves `N` of them")
	flags.IntVar(&r.sum.Others, "others", 0, "`N` are held by clients that no --app lists")
	flags.IntVar(&r.sum.Headroom, "headroom", 0, "leave `N` free")
	flags.StringVar(&r.url, "url", "", "read --max-connections, --reserved and --others from the server at `URL` (or set POOLER_URL)")
	flags.BoolVar(&r.json, "json", false, "print JSON")
	flags.BoolVarP(&r.help, "help", "h", false, "print this help")
	return flags
}

func (c *invocation) parsePlan(args []string) error {
	r := &planRequest{}
	flags := r.flags()
	err := flags.Parse(args)
	c.command = planCommand
	c.plan = r
	c.help = r.help
	c.usage = fmt.Sprintf(planUsage, flagUsages(flags))
	r.given = flags.Changed
	c.source.URL = r.url
	if err != nil || r.help {
		return err
	}
	if flags.NArg() > 0 {
		return errors.New("plan takes only flags")
	}
	for _, n := range []int{r.sum.Ceiling, r.sum.Reserved, r.sum.Others, r.sum.Headroom} {
		if n < 0 || n > maxNumber {
			return fmt.Errorf("%d is not a number of connections from 0 to %d", n, maxNumber)
		}
	}
	return r.readApps()
}

func (r *planRequest) readApps() error {
	if len(r.appSpecs) == 0 {
		return errors.New("give at least one --app, as in --app web=8x10")
	}
	named := map[string]bool{}
	for _, spec := range r.appSpecs {
		app, ok := parseApp(spec)
		ceiling, scales := r.maxReplicas[app.Name]
		switch {
		case !ok:
			return fmt.Errorf("--app %q: write NAME=REPLICASxPOOL or NAME=N, with numbers from 1 to %d", spec, maxNumber)
		case named[app.Name]:
			return fmt.Errorf("--app names %q twice", app.Name)
		case scales && (ceiling < app.Replicas || ceiling > maxNumber):
			return fmt.Errorf("--max-replicas of %q must be from its %d replicas to %d", app.Name, app.Replicas, maxNumber)
		}
		app.MaxReplicas = ceiling
		named[app.Name] = true
		r.apps = append(r.apps, app)
	}
	for _, name := range slices.Sorted(maps.Keys(r.maxReplicas)) {
		if !named[name] {
			return fmt.Errorf("--max-replicas names %q, which no --app does", name)
		}
	}
	return nil
}

func parseApp(spec string) (app advice.App, ok bool) {
	name, size, _ := strings.Cut(spec, "=")
	replicas, pool, pooled := strings.Cut(strings.ToLower(size), "x")
	if !pooled {
		pool = "1"
	}
	ok = name != ""
	number := func(text string) int {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		ok = ok && err == nil && n >= 1 && n <= maxNumber
		return n
	}
	app = advice.App{Name: name, Replicas: number(replicas), Pool: number(pool)}
	return app, ok
}
