package settings

import (
	"fmt"
	"strings"

	"pooler/internal/proto"
)

// Command returns a SET that gives a setting a value. Unlike set_config, it needs no privilege and takes no snapshot.
// It is not exact if the server may spell the value differently afterwards, as it does a list.
func Command(name, value string, local bool) (sql string, exact bool) {
	items, exact := []string{value}, true
	if name == "search_path" || name == "temp_tablespaces" || strings.HasSuffix(name, "_libraries") {
		items = splitList(value, !strings.HasSuffix(name, "_libraries"))
		exact = value != "" && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz_") == ""
	}
	for i, item := range items {
		items[i] = stringConstant(item)
	}
	return command(name, strings.Join(items, ","), local), exact && IsPlain(name) && len(name) <= proto.MaxName
}

func command(name, value string, local bool) string {
	// PostgreSQL cuts each identifier short, so a long name is given in its parts.
	parts := []string{name}
	if len(name) > proto.MaxName {
		parts = strings.Split(name, ".")
	}
	for i, part := range parts {
		parts[i] = proto.QuoteIdentifier(part)
	}
	verb := "SET "
	if local {
		verb = "SET LOCAL "
	}
	return verb + strings.Join(parts, ".") + " TO " + value
}

// stringConstant is Literal for where no expression may stand. The server takes escaped bytes in its own encoding.
func stringConstant(text string) string {
	if IsPlain(text) {
		return "'" + text + "'"
	}
	constant := []byte("E'")
	for i := range len(text) {
		if IsPlain(text[i : i+1]) {
			constant = append(constant, text[i])
		} else {
			constant = fmt.Appendf(constant, `\x%02x`, text[i])
		}
	}
	return string(constant) + "'"
}

// splitList reads a list as the server does. With fold, an item outside double quotes is in lower case.
func splitList(list string, fold bool) (items []string) {
	var item []byte
	var quoted bool
	for i := 0; i < len(list); i++ {
		switch char := list[i]; {
		case quoted && strings.HasPrefix(list[i:], `""`):
			item = append(item, '"')
			i++
		case char == '"':
			quoted = !quoted
		case quoted:
			item = append(item, char)
		case char == ',':
			items, item = append(items, string(item)), nil
		case char <= ' ':
		case fold && char >= 'A' && char <= 'Z':
			item = append(item, char|0x20)
		default:
			item = append(item, char)
		}
	}
	return append(items, string(item))
}
