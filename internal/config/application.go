package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// everyApplication is the section whose settings each application without a section has for itself.
const everyApplication = "*"

// QueuePolicy says which waiting client gets a pool's next backend.
type QueuePolicy int

// The values of queue_policy.
const (
	FairQueue QueuePolicy = iota
	FIFOQueue
)

func (p QueuePolicy) String() string { return [...]string{"fair", "fifo"}[p] }

// Application is the settings of the clients whose application_name matches a pattern. Config.Queue resolves them.
type Application struct {
	Pattern   string
	Databases []string

	Weight                    int
	MaxServerConnections      int
	ReservedServerConnections int
	QueryWaitTimeout          *time.Duration
	QueueDelayTarget          *time.Duration
}

func queueSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("queue_policy", oneOf(FairQueue, FIFOQueue), "fair", func(s *Settings) *QueuePolicy { return &s.QueuePolicy },
			"While clients wait, [share each pool's time](../guides/overload.md) among its applications, or serve the oldest waiter first.").inINI("fifo"),
		declare("queue_delay_target", duration(), "0", func(s *Settings) *time.Duration { return &s.QueueDelayTarget },
			"While an application's wait stays above this, its newest requests are served and the older ones are [shed](../guides/overload.md#shedding). 0 is never."),
	}
}

func applicationScope() scope[Application] {
	return scope[Application]{section: "[applications.PATTERN]", settings: []setting[Application]{
		declare("weight", integer(1, 1000), "1", func(a *Application) *int { return &a.Weight },
			"Its share of a busy pool's time, beside the other applications' weights."),
		declare("max_server_connections", count(), "", func(a *Application) *int { return &a.MaxServerConnections },
			"Most server connections that it holds at once in each pool. 0 is no limit."),
		declare("reserved_server_connections", count(), "", func(a *Application) *int { return &a.ReservedServerConnections },
			"Server connections in each pool that no other application may take."),
		declare("query_wait_timeout", optional(duration()), "", func(a *Application) **time.Duration { return &a.QueryWaitTimeout },
			"Overrides the user's setting, the database's and the global one."),
		declare("queue_delay_target", optional(duration()), "", func(a *Application) **time.Duration { return &a.QueueDelayTarget },
			"Overrides the database's setting and the global one."),
		declare("databases", list(), "", func(a *Application) *[]string { return &a.Databases },
			"The section applies only in these databases. Unset: in all."),
	}}
}

// addApplication checks an entry whose settings have all been read, and completes it.
func (c *Config) addApplication(pattern string, a *Application) error {
	switch most, reserved := a.MaxServerConnections, a.ReservedServerConnections; {
	case pattern == "":
		return errors.New("an application needs a name or a pattern")
	case most > 0 && reserved > most:
		return fmt.Errorf("application %q has reserved_server_connections = %d, above its max_server_connections = %d", pattern, reserved, most)
	case pattern == everyApplication && reserved > 0:
		return errors.New(`application "*" cannot have reserved_server_connections, because it stands for any number of applications`)
	}
	a.Pattern = pattern
	c.Applications[pattern] = a
	return nil
}

// everyDatabase is no database's name.
const everyDatabase = ""

// indexApplications spares each pool a look at the sections of thousands of other databases.
func (c *Config) indexApplications() {
	c.applicationsIn = map[string][]*Application{}
	for _, pattern := range slices.Sorted(maps.Keys(c.Applications)) {
		a := c.Applications[pattern]
		names := slices.Compact(slices.Sorted(slices.Values(a.Databases)))
		if len(names) == 0 {
			names = []string{everyDatabase}
		}
		for _, name := range names {
			c.applicationsIn[name] = append(c.applicationsIn[name], a)
		}
	}
}

// Queue returns the sections that apply to a pool, the most specific first, and what other applications get. All their
// times are set.
func (c *Config) Queue(p Pool) (sections []Application, others Application) {
	others = Application{Weight: 1}
	for _, a := range slices.Concat(c.applicationsIn[everyDatabase], c.applicationsIn[p.Database.Name]) {
		if a.Pattern == everyApplication {
			others = *a
		} else {
			sections = append(sections, *a)
		}
	}
	inherit := func(a *Application) {
		a.QueryWaitTimeout = cmp.Or(a.QueryWaitTimeout, &p.QueryWaitTimeout)
		a.QueueDelayTarget = cmp.Or(a.QueueDelayTarget, p.Database.QueueDelayTarget, &c.QueueDelayTarget)
	}
	inherit(&others)
	others.Pattern = ""
	for i := range sections {
		inherit(&sections[i])
	}
	slices.SortFunc(sections, func(a, b Application) int {
		starsA, starsB := strings.Count(a.Pattern, "*"), strings.Count(b.Pattern, "*")
		return cmp.Or(cmp.Compare(len(b.Pattern)-starsB, len(a.Pattern)-starsA), cmp.Compare(starsA, starsB), cmp.Compare(a.Pattern, b.Pattern))
	})
	return sections, others
}

func (c *Config) validateApplications() error {
	if len(c.Applications) == 0 {
		return nil
	}
	entries, reserves := maps.Clone(c.Databases), false
	for _, pattern := range slices.Sorted(maps.Keys(c.Applications)) {
		a := c.Applications[pattern]
		reserves = reserves || a.ReservedServerConnections > 0
		if a.Weight != 1 && c.QueuePolicy == FIFOQueue {
			c.warnings = append(c.warnings, fmt.Sprintf("the weight of application %q has no effect, because queue_policy is fifo: set it to fair", pattern))
		}
		for _, name := range a.Databases {
			db, ok := c.Database(name)
			if !ok {
				return fmt.Errorf("application %q names the database %q, which is not in [databases]", pattern, name)
			}
			entries[name] = db
		}
	}
	if !reserves {
		return nil
	}
	users := c.mostLimitedUsers()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		for _, user := range users {
			if err := c.checkReservations(c.Pool(entries[name], user)); err != nil {
				return c.atDatabase(name, err)
			}
		}
	}
	return nil
}

// mostLimitedUsers has "" for users with no section, and those with the least pool_size and max_user_connections.
// They stand for all the others, of whom there may be one for each of thousands of databases.
func (c *Config) mostLimitedUsers() []string {
	users := []string{""}
	for _, limitOf := range []func(*User) int{
		func(u *User) int { return *cmp.Or(u.PoolSize, new(0)) },
		func(u *User) int { return u.MaxUserConnections },
	} {
		limited := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Users)), func(name string) bool { return limitOf(c.Users[name]) == 0 })
		if len(limited) > 0 {
			users = append(users, slices.MinFunc(limited, func(a, b string) int { return limitOf(c.Users[a]) - limitOf(c.Users[b]) }))
		}
	}
	return users
}

// checkReservations wants at least one backend left for the applications that have none.
func (c *Config) checkReservations(p Pool) error {
	sections, _ := c.Queue(p)
	sum, parts := 0, []string{}
	for _, a := range sections {
		if a.ReservedServerConnections > 0 {
			sum += a.ReservedServerConnections
			parts = append(parts, fmt.Sprintf("%d for %q", a.ReservedServerConnections, a.Pattern))
		}
	}
	pool := fmt.Sprintf("database %q", p.Database.Name)
	if p.User != "" {
		pool += fmt.Sprintf(" and user %q", p.User)
	}
	for _, limit := range []struct {
		setting string
		most    int
	}{
		{"pool_size", p.Size}, {"max_db_connections", p.MaxDBConnections}, {"max_user_connections", p.MaxUserConnections},
		{"server_budget", int(c.ServerBudget)},
	} {
		if limit.most > 0 && sum >= limit.most {
			return fmt.Errorf("reserved_server_connections add up to %d (%s), but %s is %d for %s: leave at least one for other applications",
				sum, strings.Join(parts, ", "), limit.setting, limit.most, pool)
		}
	}
	return nil
}
