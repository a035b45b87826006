package queue

import (
	"slices"
	"strings"
	"time"
)

// Rule is the settings of one application in one pool. A limit or a time of 0 means none.
type Rule struct {
	// Pattern has * for any text. All the names that it matches are one application.
	Pattern string
	// Weight counts as 1 if it is 0.
	Weight        int
	Max, Reserved int

	WaitTimeout, DelayTarget time.Duration
}

// Policy says how a pool is shared. The zero value shares it equally.
type Policy struct {
	// FIFO serves the oldest waiter that may run, whatever its application has had.
	FIFO bool
	// Rules are tried in order.
	Rules []Rule
	// Default applies to each application that no rule matches. It reserves nothing.
	Default Rule
}

func (p *Policy) equal(other *Policy) bool {
	return p.FIFO == other.FIFO && p.Default == other.Default && slices.Equal(p.Rules, other.Rules)
}

// match returns the application that an application_name belongs to, and its rule.
func (p *Policy) match(applicationName string) (string, Rule) {
	common := CommonName(applicationName)
	for _, rule := range p.Rules {
		if matches(rule.Pattern, applicationName) || matches(rule.Pattern, common) {
			return rule.Pattern, rule
		}
	}
	return common, p.Default
}

// shortest returns the least of the rules' times that is set, or 0.
func (p *Policy) shortest(timeOf func(Rule) time.Duration) time.Duration {
	least := timeOf(p.Default)
	for _, rule := range p.Rules {
		least = shorter(least, timeOf(rule))
	}
	return least
}

// shorter takes 0 for no limit.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func matches(pattern, name string) bool {
	prefix, pattern, hasStar := strings.Cut(pattern, "*")
	name, hasPrefix := strings.CutPrefix(name, prefix)
	if !hasPrefix || !hasStar {
		return hasPrefix && name == ""
	}
	for {
		part, rest, hasStar := strings.Cut(pattern, "*")
		if !hasStar {
			return strings.HasSuffix(name, part)
		}
		_, after, found := strings.Cut(name, part)
		if !found {
			return false
		}
		pattern, name = rest, after
	}
}
