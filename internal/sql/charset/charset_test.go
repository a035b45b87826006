package charset

import (
	"bytes"
	"strings"
	"testing"
	"unicode"

	"github.com/jackc/pgx/v5"

	"pooler/internal/testlab/pgtest"
)

func TestTextThatNeedsNoConversionIsUnchanged(t *testing.T) {
	for _, e := range [][3]string{
		{"\xff", "UTF8", "UTF8"}, {"plain", "EUC_TW", "JOHAB"}, {"\xff", "SQL_ASCII", "UTF8"}, {"\xff", "LATIN1", "SQL_ASCII"},
	} {
		if got, err := Convert([]byte(e[0]), e[1], e[2]); err != nil || string(got) != e[0] {
			t.Errorf("%q: got %q, %v", e, got, err)
		}
	}
}

func TestWhatCannotBeConvertedIsAnError(t *testing.T) {
	for _, e := range [][4]string{
		{"€", "UTF8", "LATIN1", "no equivalent"},
		{"똠", "UTF8", "EUC_KR", "no equivalent"},
		{"\xff", "UTF8", "GB18030", "invalid byte"},
		{"\x82", "SJIS", "UTF8", "invalid byte"},
		{"é", "UTF8", "EUC_TW", "not supported"},
	} {
		if got, err := Convert([]byte(e[0]), e[1], e[2]); err == nil || !strings.Contains(err.Error(), e[3]) {
			t.Errorf("%q: got %q, %v", e, got, err)
		}
	}
}

// characters lists an encoding's sequences with their UTF-8, and what that converts back to.
const characters = `
CREATE FUNCTION characters(encoding name, OUT source bytea, OUT utf8 bytea, OUT back bytea)
RETURNS SETOF record LANGUAGE plpgsql AS $$ BEGIN
	FOR source IN SELECT decode(to_hex(i), 'hex') FROM (SELECT generate_series(128, 255) UNION ALL
		SELECT generate_series(33088, 65278) WHERE pg_encoding_max_length(pg_char_to_encoding(encoding)) > 1) s(i)
	LOOP
		BEGIN
			utf8 := convert(source, encoding, 'UTF8');
			back := convert(utf8, 'UTF8', encoding);
			RETURN NEXT;
		EXCEPTION WHEN data_exception THEN
		END;
	END LOOP;
END $$`

func TestConversionsMatchPostgreSQLs(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	conn, err := pgx.Connect(t.Context(), server.URL("postgres", "postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), characters); err != nil {
		t.Fatal(err)
	}
	rows, _ := conn.Query(t.Context(), "SELECT pg_encoding_to_char(i) FROM generate_series(0, 63) i")
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if encodings[name] == nil || name == "UTF8" {
			continue
		}
		t.Run(name, func(t *testing.T) { compare(t, conn, name) })
	}
	for _, e := range [][3]string{{"Привет, ёж", "KOI8R", "WIN1251"}, {"日本語 ｶﾅ", "EUC_JP", "SJIS"}, {"a😀\ufffd", "UTF8", "GB18030"}} {
		var source, want []byte
		if err := conn.QueryRow(t.Context(), "SELECT s, convert(s, $2, $3) FROM convert_to($1, $2) s", e[0], e[1], e[2]).Scan(&source, &want); err != nil {
			t.Fatal(err)
		}
		if got, err := Convert(source, e[1], e[2]); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%q: got %x, %v, want %x", e, got, err, want)
		}
	}
}

func compare(t *testing.T, conn *pgx.Conn, name string) {
	var source, utf8, back []byte
	refused, codes := 0, map[string]string{}
	var encoded [][2]string
	rows, _ := conn.Query(t.Context(), "SELECT * FROM characters($1)", name)
	_, err := pgx.ForEachRow(rows, []any{&source, &utf8, &back}, func() error {
		codes[string(source)] = string(utf8)
		decoded, decodeErr := Convert(source, name, "UTF8")
		if decodeErr == nil && !bytes.Equal(decoded, utf8) {
			t.Errorf("%x: got %q, want %q", source, decoded, utf8)
		}
		got, encodeErr := Convert(utf8, "UTF8", name)
		if encodeErr == nil && !bytes.Equal(got, back) {
			encoded = append(encoded, [2]string{string(got), string(utf8)})
		}
		unusual := bytes.ContainsFunc(utf8, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Co) })
		if (decodeErr != nil || encodeErr != nil) && !unusual {
			refused++
		}
		return nil
	})
	if err != nil || len(codes) == 0 {
		t.Fatalf("%d characters, %v", len(codes), err)
	}
	// SJIS has two codes for some characters, and either will do.
	for _, e := range encoded {
		if codes[e[0]] != e[1] {
			t.Errorf("%q: got %x, which PostgreSQL reads as %q", e[1], e[0], codes[e[0]])
		}
	}
	if allowed := map[string]int{"BIG5": 270, "EUC_KR": 1, "UHC": 1, "GB18030": 19}[name]; refused > allowed {
		t.Errorf("refused %d of %d characters, want at most %d", refused, len(codes), allowed)
	}
}
