package hba

import "slices"

// Rules is an HBA file with its ident maps.
type Rules struct {
	rules    []*Rule
	warnings []string
}

// Load reads both files and all that they include. identFile may be empty.
func Load(hbaFile, identFile string) (*Rules, error) {
	var r reader
	identities, err := r.readIdentities(identFile)
	if err != nil {
		return nil, err
	}
	var rules []*Rule
	err = r.read(hbaFile, func(l line) error {
		rule, err := r.parseRule(l, identities)
		rules = append(rules, rule)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(rules) == 0 {
		r.warnings = append(r.warnings, hbaFile+": there are no rules, so every login is rejected")
	}
	return &Rules{rules: rules, warnings: r.warnings}, nil
}

// Match returns the first rule that applies to p, or nil.
//
// A line that only PostgreSQL could decide is passed over if that is safe either way. If not, the result
// is a Reject with that line's place.
func (r *Rules) Match(p Peer) *Rule {
	var found *Rule
	var undecided []*Rule
	for _, rule := range r.rules {
		applies := rule.applies(p)
		if applies == yes {
			found = rule
			break
		}
		if applies == maybe {
			undecided = append(undecided, rule)
		}
	}
	for _, rule := range undecided {
		if found == nil || !rule.admitsAllOf(found) {
			return &Rule{File: rule.File, Line: rule.Line, Method: Reject}
		}
	}
	return found
}

// All returns the rules in order.
func (r *Rules) All() []*Rule { return slices.Clone(r.rules) }

// Warnings describes, with file and line, what loaded but may not do what its author meant.
func (r *Rules) Warnings() []string { return slices.Clone(r.warnings) }
