package hba

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const backReference = `\1`

// identity is one line of an ident file.
type identity struct {
	system   string
	pattern  *regexp.Regexp // pattern replaces system if it is set.
	users    names
	template string // template replaces users if it is set. It holds a backReference to pattern.
}

// readIdentities returns the lines of file by the name of their map.
func (r *reader) readIdentities(file string) (map[string][]identity, error) {
	identities := map[string][]identity{}
	if file == "" {
		return identities, nil
	}
	return identities, r.read(file, func(l line) error {
		var words [3]token
		var err error
		for i, what := range []string{"map name", "system user", "database user"} {
			words[i], err = l.word(what)
			if err != nil {
				return err
			}
		}
		if len(l.fields) > 0 {
			return errors.New("more than three fields: put a name that has spaces in double quotes")
		}
		entry, err := parseIdentity(words[1], words[2])
		if err != nil {
			return err
		}
		if role := entry.users.membership; role != "" {
			r.warn(l, "%q needs role membership, which only the server knows: this line admits the role itself and none of its members", role)
		}
		identities[words[0].text] = append(identities[words[0].text], entry)
		return nil
	})
}

func parseIdentity(system, user token) (entry identity, err error) {
	entry.system = system.text
	if pattern, ok := strings.CutPrefix(system.text, "/"); ok {
		entry.pattern, err = compile(pattern)
		if err != nil {
			return entry, err
		}
		if strings.Contains(user.text, backReference) && !user.hasSigil("+") && !strings.HasPrefix(user.text, "/") {
			if entry.pattern.NumSubexp() == 0 {
				return entry, fmt.Errorf("regular expression %q has no parentheses for %s to refer to", pattern, backReference)
			}
			entry.template = user.text
			return entry, nil
		}
	}
	err = entry.users.addUser(user)
	return entry, err
}

func (i identity) admits(systemUser, databaseUser string) bool {
	if i.pattern == nil {
		return systemUser == i.system && i.users.match(databaseUser, "") == yes
	}
	spans := i.pattern.FindStringSubmatchIndex(systemUser)
	if spans == nil {
		return false
	}
	if i.template == "" {
		return i.users.match(databaseUser, "") == yes
	}
	// What was captured is a plain name, even if it reads "all".
	return spans[2] >= 0 && databaseUser == strings.Replace(i.template, backReference, systemUser[spans[2]:spans[3]], 1)
}
