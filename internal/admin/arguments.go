package admin

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// errNoMatch means that the arguments do not fit this command, but may fit another.
var errNoMatch = errors.New("the words do not fit")

// arguments holds what follows a command's keywords.
type arguments struct {
	target  string // target names a database, a user, a setting or a prepared statement.
	value   string
	id      uint64
	timeout time.Duration // timeout is 0 for no limit.
}

// A syntax reads a command's arguments.
type syntax struct {
	usage string
	parse func(words []string) (arguments, error)
}

func noArguments(words []string) (arguments, error) {
	if len(words) > 0 {
		return arguments{}, errNoMatch
	}
	return arguments{}, nil
}

func ignoreArguments([]string) (arguments, error) { return arguments{}, nil }

func oneName(words []string) (arguments, error) {
	switch {
	case len(words) != 1:
		return arguments{}, errNoMatch
	case words[0] == "":
		// A script's unset variable must not turn PAUSE "$db" into a pause of everything.
		return arguments{}, refuse("zero-length quoted name")
	}
	return arguments{target: words[0]}, nil
}

func optionalDatabase(words []string) (arguments, error) {
	if len(words) == 0 {
		return arguments{}, nil
	}
	return oneName(words)
}

func requiredDatabase(words []string) (arguments, error) {
	if len(words) == 0 {
		return arguments{}, refuse("a database is required")
	}
	return oneName(words)
}

func requiredUser(words []string) (arguments, error) {
	if len(words) == 0 {
		return arguments{}, refuse("a user is required")
	}
	return oneName(words)
}

func clientID(words []string) (arguments, error) {
	id, err := strconv.ParseUint(strings.Join(words, " "), 10, 64)
	if err != nil {
		return arguments{}, refuse("invalid client pointer supplied").WithHint("Give an id from SHOW CLIENTS.")
	}
	return arguments{id: id}, nil
}

func assignment(words []string) (arguments, error) {
	if len(words) != 3 || words[1] != "=" && !strings.EqualFold(words[1], "TO") {
		return arguments{}, errNoMatch
	}
	return arguments{target: strings.ToLower(words[0]), value: words[2]}, nil
}
