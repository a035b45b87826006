package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

const defaultPasswordTTL = 300 * time.Second

// SecretSource says where a password for logging in to servers is read from. The zero value is nowhere.
type SecretSource struct {
	File    string
	Command []string // Command is the program and its arguments.
	TTL     time.Duration
}

// IsSet reports whether there is anything to read.
func (s SecretSource) IsSet() bool { return s.File != "" || len(s.Command) > 0 }

// Equal compares the settings, not the passwords that they lead to.
func (s SecretSource) Equal(other SecretSource) bool {
	return s.File == other.File && slices.Equal(s.Command, other.Command) && s.TTL == other.TTL
}

func secretSettings[T any](of func(*T) *SecretSource, whom string) []setting[T] {
	return []setting[T]{
		declare("password_file", anyText(), "", func(t *T) *string { return &of(t).File },
			"A file that holds the server password of "+whom+"."),
		declare("password_command", arguments(), "", func(t *T) *[]string { return &of(t).Command },
			"A program and its arguments, run without a shell, that prints the server password of "+whom+".").secret(),
		declare("password_ttl", durationFrom(time.Millisecond), "", func(t *T) *time.Duration { return &of(t).TTL },
			"How long that file's or program's password is used before it is read again. Unset: 300. A failed login also reads it again."),
	}
}

// complete checks a source whose settings have all been read. Its error reads on from the entry's name in a message.
func (s *SecretSource) complete(hasPassword bool) error {
	switch {
	case hasPassword && s.IsSet(), s.File != "" && len(s.Command) > 0:
		return errors.New("may have only one of password, password_file and password_command")
	case s.IsSet():
		s.TTL = cmp.Or(s.TTL, defaultPasswordTTL)
	case s.TTL != 0:
		return errors.New("has a password_ttl but no password_file or password_command")
	}
	return nil
}

// resolvePaths leaves a bare program name alone, to be found in PATH.
func (s *SecretSource) resolvePaths(resolvePath func(path *string)) {
	resolvePath(&s.File)
	if len(s.Command) > 0 && strings.Contains(s.Command[0], "/") {
		resolvePath(&s.Command[0])
	}
}

// arguments is spelled as a JSON array. An argument may be a secret, so no error quotes one.
func arguments() kind[[]string] {
	malformed := errors.New(`write the program and its arguments as a list of strings, like ["vault", "read", "db/app"]: no shell is run`)
	return kind[[]string]{
		name: "arguments",
		parse: func(text string) (items []string, _ error) {
			if text == "" {
				return nil, nil
			}
			if json.Unmarshal([]byte(text), &items) != nil || len(items) == 0 || items[0] == "" ||
				strings.ContainsRune(strings.Join(items, ""), 0) {
				return nil, malformed
			}
			return items, nil
		},
		format: func(items []string) string {
			if len(items) == 0 {
				return ""
			}
			text, _ := json.Marshal(items) // strings always encode
			return string(text)
		},
		fromArray: func(items []any) (string, error) {
			text, err := json.Marshal(items)
			if err != nil {
				return "", malformed
			}
			return string(text), nil
		},
	}
}
