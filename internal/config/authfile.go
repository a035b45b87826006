package config

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"pooler/internal/process/filewatch"
)

func (c *Config) noteAuthFile() {
	c.authFileVersion = filewatch.Versions{}
	c.authFileVersion.Note(c.AuthFile)
}

func (c *Config) readAuthFile() error {
	c.noteAuthFile()
	c.Passwords = map[string]string{}
	maps.Copy(c.Passwords, c.urlPasswords)
	if c.AuthFile == "" {
		return nil
	}
	text, err := ReadText(c.AuthFile)
	if err != nil {
		return fmt.Errorf("auth_file: %w", err)
	}
	passwords, err := parseAuthFile(c.AuthFile, text)
	if err != nil {
		return err
	}
	maps.Copy(c.Passwords, passwords)
	return nil
}

// parseAuthFile reads PgBouncer's userlist.txt. A user's last line wins.
func parseAuthFile(file, text string) (map[string]string, error) {
	passwords := map[string]string{}
	for number, line := range numberedLines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == ';' || line[0] == '#' {
			continue
		}
		user, password, err := parseAuthLine(line)
		if err != nil {
			return nil, fmt.Errorf(`%s:%d: %w; a line is "user" "password"`, file, number, err)
		}
		passwords[user] = password
	}
	return passwords, nil
}

func parseAuthLine(line string) (user, password string, err error) {
	if strings.ContainsRune(line, 0) {
		return "", "", errNUL
	}
	user, rest, err := cutQuoted(line, "user name")
	if err != nil {
		return "", "", err
	}
	if user == "" {
		return "", "", errors.New("the user name is empty")
	}
	// As in PgBouncer, anything may stand between the fields, or after them.
	password, rest, err = cutQuoted(strings.TrimLeftFunc(rest, func(r rune) bool { return r != '"' }), "password")
	if err != nil {
		return "", "", err
	}
	// The exception: text stuck to the closing quote is the rest of a password that would be cut short.
	if rest != "" && !strings.ContainsAny(rest[:1], " \t,;#") && strings.Contains(rest, `"`) {
		return "", "", errors.New("a double quote inside the password must be written twice")
	}
	return user, password, nil
}

// cutQuoted takes a leading double-quoted field off text. Inside it, "" stands for one quote.
func cutQuoted(text, what string) (field, rest string, err error) {
	if !strings.HasPrefix(text, `"`) {
		return "", "", fmt.Errorf("the %s is missing, or not in straight double quotes", what)
	}
	field, rest, closed := unquote(text)
	if !closed {
		return "", "", fmt.Errorf("the %s has no closing quote", what)
	}
	return field, rest, nil
}
