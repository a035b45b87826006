package prepared

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/sql/settings"
)

func parseBody(t *testing.T, text string, types ...uint32) string {
	t.Helper()
	message, err := (&pgproto3.Parse{Query: text, ParameterOIDs: types}).Encode(nil)
	if err != nil {
		t.Fatal(err)
	}
	return string(message[6:]) // after the header and the empty name
}

func searchPath(path string) settings.Values { return settings.Values{}.With("search_path", path) }

func TestIdentityIsTextTypesAndSettings(t *testing.T) {
	body := parseBody(t, "select $1", 23)
	statement := NewStatement(body, searchPath("a"))
	if statement.Text() != "select $1" || statement.Body() != body {
		t.Errorf("got text %q and body %q", statement.Text(), statement.Body())
	}
	if statement != NewStatement(strings.Clone(body), searchPath("a")) {
		t.Error("equal statements differ")
	}
	for difference, other := range map[string]Statement{
		"text":     NewStatement(parseBody(t, "SELECT $1", 23), searchPath("a")),
		"type":     NewStatement(parseBody(t, "select $1", 25), searchPath("a")),
		"no type":  NewStatement(parseBody(t, "select $1"), searchPath("a")),
		"settings": NewStatement(body, searchPath("b")),
	} {
		if statement == other {
			t.Errorf("%s makes no difference", difference)
		}
	}
}

func TestShapeTellsUnknownFromNoResult(t *testing.T) {
	unknown, none, rows := Shape{}, NewShape(nil, nil), NewShape(nil, []byte("columns"))
	if unknown.Known() || !none.Known() || !rows.Known() {
		t.Error("Known is wrong")
	}
	if unknown.ReturnsRows() || none.ReturnsRows() || !rows.ReturnsRows() {
		t.Error("ReturnsRows is wrong")
	}
	if unknown.SameResult(none) || none.SameResult(rows) {
		t.Error("SameResult is wrong")
	}
}

func TestShapeKeepsACopyAndComparesResultsByColumnsAlone(t *testing.T) {
	parameters, columns := []byte("int4"), []byte("id")
	shape := NewShape(parameters, columns)
	clear(parameters)
	clear(columns)
	if shape.Parameters() != "int4" {
		t.Errorf("got %q", shape.Parameters())
	}
	if !shape.SameResult(NewShape([]byte("text"), []byte("id"))) || shape.SameResult(NewShape([]byte("int4"), []byte("n"))) {
		t.Error("SameResult is wrong")
	}
}
