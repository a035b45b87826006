package charset

import (
	"testing"
	"unicode/utf8"
)

func FuzzDecodedTextIsValidAndKeepsItsMeaning(f *testing.F) {
	names := []string{"LATIN1", "WIN1251", "KOI8R", "EUC_JP", "SJIS", "EUC_KR", "UHC", "EUC_CN", "GBK", "GB18030", "BIG5"}
	for i := range names {
		f.Add(uint8(i), []byte("a\xb0\xa1\x00"))
	}
	f.Fuzz(func(t *testing.T, index uint8, text []byte) {
		name := names[int(index)%len(names)]
		decoded, err := Convert(text, name, "UTF8")
		if err != nil {
			return
		}
		if !utf8.Valid(decoded) {
			t.Fatalf("%s gave %q", name, decoded)
		}
		if encoded, err := Convert(decoded, "UTF8", name); err == nil {
			if again, err := Convert(encoded, name, "UTF8"); err != nil || string(again) != string(decoded) {
				t.Fatalf("%s: %q came back as %q, %v", name, decoded, again, err)
			}
		}
	})
}
