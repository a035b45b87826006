package admin

import (
	"strings"

	"pooler/internal/proto"
)

const spaces = " \t\n\r\f\v"

// A call is a command with its argument.
type call struct {
	*command
	argument string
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

func resolve(commands []command, words []string) (call, error) {
	var usages []string
	for i := range commands {
		command := &commands[i]
		if argument, ok := command.match(words); ok {
			return call{command, argument}, nil
		}
		if strings.EqualFold(words[0], command.tag()) {
			usages = append(usages, command.usage())
		}
	}
	err := proto.Errorf(proto.SyntaxError, "invalid command '%.200s', use SHOW HELP;", strings.Join(words, " "))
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
		word, err := s.word()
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
		case s.take("\uFEFF"): // a script saved with a byte-order mark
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
			return proto.Errorf(proto.SyntaxError, "unterminated /* comment")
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

func (s *scanner) word() (string, error) {
	if first := s.rest[:1]; s.take(`"`) || s.take(`'`) {
		return s.quoted(first)
	}
	end := 1
	for end < len(s.rest) && !endsWord(s.rest[end:]) {
		end++
	}
	word := s.rest[:end]
	s.rest = s.rest[end:]
	return word, nil
}

func endsWord(rest string) bool {
	return strings.IndexByte(spaces+`;"'`, rest[0]) >= 0 || strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "/*")
}

// quoted reads what follows an opening quote. A doubled quote stands for one.
func (s *scanner) quoted(quote string) (string, error) {
	var word strings.Builder
	for {
		part, rest, closed := strings.Cut(s.rest, quote)
		if !closed {
			return "", proto.Errorf(proto.SyntaxError, "unterminated quoted name")
		}
		word.WriteString(part)
		if s.rest = rest; !s.take(quote) {
			break
		}
		word.WriteString(quote)
	}
	if word.Len() == 0 {
		// A script's unset variable must not turn PAUSE "$db" into a pause of everything.
		return "", proto.Errorf(proto.SyntaxError, "zero-length quoted name").
			WithHint("Leave the name out to mean every database.")
	}
	return word.String(), nil
}
