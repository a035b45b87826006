package config

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A kind is a type of value, with its spelling as text.
type kind[V any] struct {
	name   string
	parse  func(text string) (V, error)
	format func(V) string

	fromArray func(items []any) (string, error) // fromArray turns a TOML array into text. It is nil if the kind takes no array.
}

// scalar makes a kind whose parser only has to say whether the trimmed text is what was wanted.
func scalar[V any](name, want string, parse func(string) (V, bool), format func(V) string) kind[V] {
	return kind[V]{name: name, format: format, parse: func(text string) (V, error) {
		value, ok := parse(strings.TrimSpace(text))
		if !ok {
			return value, fmt.Errorf("%q is not %s", text, want)
		}
		return value, nil
	}}
}

func verbatim(text string) string { return text }

// anyText may hold a password, so its error does not quote it.
func anyText() kind[string] {
	return kind[string]{name: "text", format: verbatim, parse: func(text string) (string, error) {
		if strings.ContainsRune(text, 0) {
			return "", errors.New("PostgreSQL cannot take a NUL character")
		}
		return text, nil
	}}
}

func list() kind[[]string] {
	return kind[[]string]{
		name: "list", fromArray: listText,
		parse: func(text string) ([]string, error) {
			return strings.FieldsFunc(text, separatesItems), nil
		},
		format: func(items []string) string { return strings.Join(items, ",") },
	}
}

func separatesItems(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func integer(low, high int) kind[int] {
	return scalar("integer", fmt.Sprintf("a whole number from %d to %d", low, high), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && low <= n && n <= high
	}, strconv.Itoa)
}

func count() kind[int] { return integer(0, math.MaxInt32) }

func port() kind[int] { return integer(1, math.MaxUint16) }

func boolean() kind[bool] {
	return scalar("boolean", "true, false, 1 or 0", func(text string) (bool, bool) {
		text = strings.ToLower(text)
		on := slices.Contains([]string{"1", "true", "on", "yes"}, text)
		return on, on || slices.Contains([]string{"0", "false", "off", "no"}, text)
	}, func(on bool) string {
		if on {
			return "1"
		}
		return "0"
	})
}

func duration() kind[time.Duration] { return durationFrom(0) }

func durationFrom(least time.Duration) kind[time.Duration] {
	want := fmt.Sprintf(`a time of %v or more: write seconds (30, 1.5) or a number and a unit ("1500ms", "10m", "1h")`, least)
	return scalar("time", want, func(text string) (time.Duration, bool) {
		if strings.Trim(text, "0123456789.") == "" {
			text += "s"
		}
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= least
	}, func(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) })
}

func milliseconds() kind[time.Duration] {
	return kind[time.Duration]{
		name: "milliseconds",
		parse: func(text string) (time.Duration, error) {
			n, err := count().parse(text)
			return time.Duration(n) * time.Millisecond, err
		},
		format: func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) },
	}
}

func fileMode() kind[fs.FileMode] {
	return scalar("mode", `a file mode: write it in octal, like "0770"`, func(text string) (fs.FileMode, bool) {
		n, err := strconv.ParseUint(text, 0, 9)
		return fs.FileMode(n), err == nil
	}, func(mode fs.FileMode) string { return fmt.Sprintf("%#o", uint32(mode)) })
}

func hostPort() kind[string] {
	return scalar("address", `an address with a port, like "127.0.0.1:9127"`, func(text string) (string, bool) {
		_, number, splitErr := net.SplitHostPort(text)
		_, portErr := strconv.ParseUint(number, 10, 16)
		return text, text == "" || splitErr == nil && portErr == nil
	}, verbatim)
}

// networks takes a bare address as a network of one.
func networks() kind[[]netip.Prefix] {
	return kind[[]netip.Prefix]{
		name: "list", fromArray: listText,
		parse: func(text string) (all []netip.Prefix, err error) {
			for _, item := range strings.FieldsFunc(text, separatesItems) {
				network, err := netip.ParsePrefix(item)
				if addr, addrErr := netip.ParseAddr(item); addrErr == nil {
					network, err = addr.Prefix(addr.BitLen())
				}
				if err != nil || network.Addr().Is4In6() {
					return nil, fmt.Errorf(`%q is not an address or a network, like "10.1.2.3" or "10.0.0.0/8"`, item)
				}
				all = append(all, network.Masked())
			}
			return all, nil
		},
		format: func(all []netip.Prefix) string { return joinEach(all, netip.Prefix.String) },
	}
}

func oneOf[V any](values ...V) kind[V] {
	format := func(value V) string { return fmt.Sprint(value) }
	var names []string
	for _, value := range values {
		names = append(names, format(value))
	}
	choices := strings.Join(names, ", ")
	return scalar(choices, "one of "+choices, func(text string) (V, bool) {
		i := slices.Index(names, strings.ToLower(text))
		return values[max(i, 0)], i >= 0
	}, format)
}

func poolMode() kind[PoolMode] { return oneOf(SessionMode, TransactionMode, StatementMode) }

// optional is for overrides in which 0 is a value. Unset is nil, which PgBouncer spells -1.
func optional[V any](k kind[V]) kind[*V] {
	const unset = "-1"
	return kind[*V]{
		name: k.name,
		parse: func(text string) (value *V, err error) {
			if text != unset {
				value = new(V)
				*value, err = k.parse(text)
			}
			return value, err
		},
		format: func(value *V) string {
			if value == nil {
				return unset
			}
			return k.format(*value)
		},
	}
}

// refusing explains why a value that PgBouncer takes cannot work here.
func (k kind[V]) refusing(value, reason string) kind[V] {
	parse := k.parse
	k.parse = func(text string) (none V, _ error) {
		if strings.EqualFold(strings.TrimSpace(text), value) {
			return none, errors.New(reason)
		}
		return parse(text)
	}
	return k
}
