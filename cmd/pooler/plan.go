package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"pooler/internal/config"
	"pooler/internal/observe/advice"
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
	LimitedBy      string `json:"limited_by,omitempty"` // "role" or "database", if its CONNECTION LIMIT is the budget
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
