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
	statement := newIdentity(body, searchPath("a"))
	if st := (Statement{name: "s", id: statement}); st.Text() != "select $1" || st.definition() != body {
		t.Errorf("got text %q and body %q", st.Text(), st.definition())
	}
	if statement != newIdentity(strings.Clone(body), searchPath("a")) {
		t.Error("equal statements differ")
	}
	for difference, other := range map[string]identity{
		"text":     newIdentity(parseBody(t, "SELECT $1", 23), searchPath("a")),
		"type":     newIdentity(parseBody(t, "select $1", 25), searchPath("a")),
		"no type":  newIdentity(parseBody(t, "select $1"), searchPath("a")),
		"settings": newIdentity(body, searchPath("b")),
	} {
		if statement == other {
			t.Errorf("%s makes no difference", difference)
		}
	}
}

func TestShapeTellsUnknownFromNoResult(t *testing.T) {
	unknown, none, rows := shape{}, newShape(nil, nil), newShape(nil, []byte("columns"))
	if unknown.known() || !none.known() || !rows.known() {
		t.Error("known is wrong")
	}
	if unknown.returnsRows() || none.returnsRows() || !rows.returnsRows() {
		t.Error("returnsRows is wrong")
	}
	if unknown.sameResult(none) || none.sameResult(rows) {
		t.Error("sameResult is wrong")
	}
}

func TestShapeKeepsACopyAndComparesResultsByColumnsAlone(t *testing.T) {
	parameters, columns := []byte("int4"), []byte("id")
	shape := newShape(parameters, columns)
	clear(parameters)
	clear(columns)
	if shape.parameters.Value() != "int4" {
		t.Errorf("got %q", shape.parameters.Value())
	}
	if !shape.sameResult(newShape([]byte("text"), []byte("id"))) || shape.sameResult(newShape([]byte("int4"), []byte("n"))) {
		t.Error("sameResult is wrong")
	}
}
