package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/observe/advice"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
)

var (
	errDoesNotFit = errors.New("the deployment does not fit")
	errNoCeiling  = errors.New("give --max-connections, --url or POOLER_URL")
)

// planReport is the output of pooler plan.
type planReport struct {
	MaxConnections int    `json:"max_connections"`
	Reserved       int    `json:"reserved"`
	Headroom       int    `json:"headroom"`
	Others         int    `json:"others"`
	LimitedBy      string `json:"limited_by,omitempty"` // LimitedBy is "role" or "database", if its CONNECTION LIMIT is the budget.
	advice.Plan
}

func (r *planRequest) run(source config.Source, stdout io.Writer) error {
	sum := r.sum
	limitedBy := ""
	left := sum.Left()
	if source.URL != "" || !r.given("max-connections") {
		reading, err := measureServer(source)
		if errors.Is(err, config.ErrNoSource) {
			return errNoCeiling
		} else if err != nil {
			return err
		}
		sum = r.overlay(reading.Sum(sum.Headroom))
		left, limitedBy = leftWithin(reading, sum)
	}
	report := planReport{
		MaxConnections: sum.Ceiling, Reserved: sum.Reserved, Headroom: sum.Headroom, Others: sum.Others,
		LimitedBy: limitedBy, Plan: advice.NewPlan(left, r.apps),
	}

	var err error
	if r.json {
		err = json.NewEncoder(stdout).Encode(report)
	} else {
		_, err = io.WriteString(stdout, report.text(sum))
	}
	if err == nil && !report.Fits {
		return errDoesNotFit
	}
	return err
}

func (r *planReport) text(sum budget.Sum) string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	verdict := func(total int) string {
		if total > r.Budget {
			return fmt.Sprintf("%d > %d: does not fit", total, r.Budget)
		}
		return fmt.Sprintf("%d <= %d: fits, with %d to spare", total, r.Budget, r.Budget-total)
	}
	say("Budget: %v", sum)
	if r.LimitedBy != "" {
		say("The %s's CONNECTION LIMIT lowers it to %d.", r.LimitedBy, r.Budget)
	}
	say("")
	for _, app := range r.Apps {
		say("  %s\t%d x %d\t= %d", app.Name, app.Replicas, app.Pool, app.Connections())
	}
	say("\nTotal: %s.", verdict(r.Total))
	if r.PeakTotal > r.Total {
		say("At the most replicas: %s.", verdict(r.PeakTotal))
	}
	for _, safe := range r.SafePools {
		say("Safe pool for %s: %d (a budget of %d over %d).", safe.App, safe.Pool, safe.Budget, safe.Replicas)
		if safe.TooSmall {
			say("That is under %d: run fewer replicas, or let them share connections through the pooler.", advice.MinPool)
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, strings.Join(lines, "\n")+"\n") // a Builder does not fail
	_ = table.Flush()
	return text.String()
}

func measureServer(source config.Source) (*budget.Reading, error) {
	cfg, err := config.Load(source)
	if err != nil {
		return nil, err
	}
	user, db := cfg.URLLogin()
	if len(db.Hosts) > 1 {
		return nil, errors.New("a plan is for one server: give the URL one host")
	}
	target := backend.Target{Host: cmp.Or(db.Host, cfg.UnixSocketDir), Port: db.Port, Database: cmp.Or(db.DBName, user), User: user}
	if db.Options != "" { // Some hosted servers find the database by them.
		target.Settings = []proto.Setting{{Name: "options", Value: db.Options}}
	}
	if password := cfg.Passwords[user]; password != "" {
		target.Credential = auth.Password(user, password)
	}
	target.TLS, err = tlsconfig.ForServers(cfg.ServerTLS)
	if err != nil {
		return nil, err
	}
	const timeout = 15 * time.Second
	ctx, stop := context.WithTimeout(context.Background(), timeout)
	defer stop()
	conn, err := backend.Dial(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the server: %w", err)
	}
	defer conn.Close(timeout)
	reading, err := budget.Measure(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("cannot measure the server: %w", err)
	}
	return reading, nil
}

// overlay lets flags override the values that were read from the server.
func (r *planRequest) overlay(measured budget.Sum) budget.Sum {
	if r.given("max-connections") {
		measured.Ceiling = r.sum.Ceiling
	}
	if r.given("reserved") {
		measured.Reserved = r.sum.Reserved
	}
	if r.given("others") {
		measured.Others = r.sum.Others
	}
	return measured
}

// leftWithin applies the connection limits of the URL's role and database.
func leftWithin(reading *budget.Reading, sum budget.Sum) (left int, limitedBy string) {
	left = sum.Left()
	apply := func(what string, limits map[uint32]int, subject func(budget.Backend) uint32) {
		ours := subject(reading.Self)
		limit, limited := limits[ours]
		others := 0
		for _, b := range reading.Backends {
			if b != reading.Self && subject(b) == ours {
				others++
			}
		}
		if room := max(limit-min(others, sum.Others), 0); limited && !reading.Superuser && room < left {
			left, limitedBy = room, what
		}
	}
	apply("role", reading.RoleLimits, func(b budget.Backend) uint32 { return b.Role })
	apply("database", reading.DatabaseLimits, func(b budget.Backend) uint32 { return b.Database })
	return left, limitedBy
}
