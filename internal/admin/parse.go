package admin

import (
	"errors"
	"strings"
)

const spaces = " \t\n\r\f\v"

// A call is a command with its arguments.
type call struct {
	*command
	arguments
}

// parse resolves every command of a query, so that a mistake in the last stops the first too.
func parse(commands []command, query string) ([]call, error) {
	var calls []call
	for s := (scanner{query}); s.rest != ""; {
		words, err := s.statement()
		if err != nil {
			return nil, err
		}
		if len(words) == 0 {
			continue
		}
		call, err := resolve(commands, words)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// resolve takes the first command that the words fit.
func resolve(commands []command, words []string) (call, error) {
	var usages []string
	for i := range commands {
		command := &commands[i]
		if rest, ok := command.match(words); ok {
			if arguments, err := command.takes.parse(rest); !errors.Is(err, errNoMatch) {
				return call{command, arguments}, err
			}
		}
		if command.help != "" && strings.EqualFold(words[0], command.verb()) {
			usages = append(usages, command.usage())
		}
	}
	err := refuse("invalid command '%.200s', use SHOW HELP;", strings.Join(words, " "))
	if usages != nil {
		err = err.WithHint("Usage: %s.", strings.Join(usages, ", "))
	}
	return call{}, err
}

// scanner splits a query into words, with SQL's comments and quotes. Unlike SQL it keeps a bare
// word's case and allows punctuation in it, because names in the configuration are written so.
type scanner struct {
	rest string
}

// statement reads up to the next semicolon or the end.
func (s *scanner) statement() ([]string, error) {
	var words []string
	for {
		if err := s.skipBlanks(); err != nil {
			return nil, err
		}
		if s.rest == "" || s.take(";") {
			return words, nil
		}
		ends := spaces + `;"'`
		if len(words) > 0 && strings.EqualFold(words[0], "SET") {
			ends += "="
		}
		word, err := s.word(ends)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
}

func (s *scanner) take(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) skipBlanks() error {
	for {
		s.rest = strings.TrimLeft(s.rest, spaces)
		switch {
		case s.take("\uFEFF"): // A script may have been saved with a byte-order mark.
		case s.take("--"):
			s.rest = strings.TrimLeftFunc(s.rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case s.take("/*"):
			if err := s.skipBlockComment(); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

func (s *scanner) skipBlockComment() error {
	for depth := 1; depth > 0; {
		switch {
		case s.rest == "":
			return refuse("unterminated /* comment")
		case s.take("/*"):
			depth++
		case s.take("*/"):
			depth--
		default:
			s.rest = s.rest[1:]
		}
	}
	return nil
}

// word reads a quoted word, or a bare one up to any of ends. An "=" among them is a word itself.
func (s *scanner) word(ends string) (string, error) {
	if first := s.rest[:1]; s.take(`"`) || s.take(`'`) {
		return s.quoted(first)
	}
	if strings.Contains(ends, "=") && s.take("=") {
		return "=", nil
	}
	end := 1
	for end < len(s.rest) && !endsWord(s.rest[end:], ends) {
		end++
	}
	word := s.rest[:end]
	s.rest = s.rest[end:]
	return word, nil
}

func endsWord(rest, ends string) bool {
	return strings.IndexByte(ends, rest[0]) >= 0 || strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "/*")
}

// quoted reads what follows an opening quote. A doubled quote stands for one.
func (s *scanner) quoted(quote string) (string, error) {
	var word strings.Builder
	for {
		part, rest, closed := strings.Cut(s.rest, quote)
		if !closed {
			return "", refuse("unterminated quote")
		}
		word.WriteString(part)
		s.rest = rest
		if !s.take(quote) {
			break
		}
		word.WriteString(quote)
	}
	return word.String(), nil
}
