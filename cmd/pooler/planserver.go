package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"pooler/internal/auth"
	"pooler/internal/auth/tlsconfig"
	"pooler/internal/config"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
)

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

// overlay lets a flag override what the server has said.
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
