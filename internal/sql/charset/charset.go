// Package charset converts text between PostgreSQL's encodings.
//
// Its tables are those of golang.org/x/text. Where they disagree with PostgreSQL's about a character, it is corrected
// or refused. C1 controls and private-use characters may be refused too.
package charset

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
)

// Convert returns text in another encoding. The names are those that server_encoding and client_encoding report.
// Where nothing has to change, the result is text itself.
func Convert(text []byte, from, to string) ([]byte, error) {
	isHigh := func(c byte) bool { return c >= utf8.RuneSelf }
	if from == to || from == "SQL_ASCII" || to == "SQL_ASCII" || !slices.ContainsFunc(text, isHigh) {
		return text, nil
	}
	if encodings[from] == nil || encodings[to] == nil {
		return nil, fmt.Errorf("conversion between %s and %s is not supported", from, to)
	}
	decoded, ok := decode(text, from)
	if !ok {
		return nil, fmt.Errorf("invalid byte sequence for encoding %q", from)
	}
	encoded, ok := encode(decoded, to)
	if !ok {
		return nil, fmt.Errorf("a character in encoding %q has no equivalent in encoding %q", from, to)
	}
	return encoded, nil
}

func decode(text []byte, name string) ([]byte, bool) {
	decoded, err := encodings[name].NewDecoder().Bytes(text)
	if err != nil || differs(text, decoded, name) {
		return nil, false
	}
	// U+FFFD stands for bytes that the decoder could not read, unless the text really holds it.
	if bytes.Contains(decoded, []byte(string(utf8.RuneError))) {
		if back, ok := encode(decoded, name); !ok || !bytes.Equal(back, text) {
			return nil, false
		}
	}
	return swapDiffering(decoded, name), true
}

func encode(text []byte, name string) ([]byte, bool) {
	if name == "BIG5" {
		return encodeBig5(text)
	}
	encoded, err := encodings[name].NewEncoder().Bytes(swapDiffering(text, name))
	return encoded, err == nil && !differs(encoded, text, name)
}

// encodings maps PostgreSQL's name for each encoding that x/text has. It is never written.
var encodings = map[string]encoding.Encoding{
	"UTF8":       unicode.UTF8,
	"LATIN1":     charmap.ISO8859_1,
	"LATIN2":     charmap.ISO8859_2,
	"LATIN3":     charmap.ISO8859_3,
	"LATIN4":     charmap.ISO8859_4,
	"LATIN5":     charmap.ISO8859_9,
	"LATIN6":     charmap.ISO8859_10,
	"LATIN7":     charmap.ISO8859_13,
	"LATIN8":     charmap.ISO8859_14,
	"LATIN9":     charmap.ISO8859_15,
	"LATIN10":    charmap.ISO8859_16,
	"ISO_8859_5": charmap.ISO8859_5,
	"ISO_8859_6": charmap.ISO8859_6,
	"ISO_8859_7": charmap.ISO8859_7,
	"ISO_8859_8": charmap.ISO8859_8,
	"WIN866":     charmap.CodePage866,
	"WIN874":     charmap.Windows874,
	"WIN1250":    charmap.Windows1250,
	"WIN1251":    charmap.Windows1251,
	"WIN1252":    charmap.Windows1252,
	"WIN1253":    charmap.Windows1253,
	"WIN1254":    charmap.Windows1254,
	"WIN1255":    charmap.Windows1255,
	"WIN1256":    charmap.Windows1256,
	"WIN1257":    charmap.Windows1257,
	"WIN1258":    charmap.Windows1258,
	"KOI8R":      charmap.KOI8R,
	"KOI8U":      charmap.KOI8U,
	"SJIS":       japanese.ShiftJIS,
	"EUC_JP":     japanese.EUCJP,
	"EUC_KR":     korean.EUCKR,
	"UHC":        korean.EUCKR,
	"EUC_CN":     simplifiedchinese.GBK,
	"GBK":        simplifiedchinese.GBK,
	"GB18030":    simplifiedchinese.GB18030,
	"BIG5":       traditionalchinese.Big5,
}
