package charset

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"
)

// swapDiffering swaps pairs of characters, where x/text decodes a code as one and PostgreSQL as the other.
func swapDiffering(text []byte, name string) []byte {
	var pairs []rune
	switch name {
	case "KOI8U":
		pairs = []rune{'ў', '╝', 'Ў', '╬'}
	case "EUC_CN":
		pairs = []rune{'\u00b7', '\u30fb', '\u2014', '\u2015'}
	default:
		return text
	}
	return bytes.Map(func(r rune) rune {
		if i := slices.Index(pairs, r); i >= 0 {
			return pairs[i^1]
		}
		return r
	}, text)
}

// differs reports whether PostgreSQL would refuse encoded, or read it as something other than decoded.
func differs(encoded, decoded []byte, name string) bool {
	switch name {
	case "EUC_KR", "EUC_CN": // x/text has only their supersets, UHC and GBK
		return containsCode(encoded, func(code uint16) bool { return code>>8 < 0xa1 || code&0xff < 0xa1 })
	case "BIG5":
		return containsCode(encoded, differsInBig5)
	case "GB18030": // its editions differ in the private-use area
		return bytes.ContainsFunc(decoded, func(r rune) bool { return r <= 0xe864 && unicode.Is(unicode.Co, r) }) ||
			containsCode(encoded, func(code uint16) bool { return code == 0xa3a0 })
	}
	return false
}

// containsCode tests the two-byte codes of a text.
func containsCode(text []byte, test func(code uint16) bool) bool {
	for i := 0; i < len(text); i++ {
		if text[i] >= utf8.RuneSelf {
			if i+1 == len(text) || test(binary.BigEndian.Uint16(text[i:])) {
				return true
			}
			i++
		}
	}
	return false
}

const firstBig5, lastBig5 = 0xa140, 0xf9fd

// differsInBig5 covers the Hong Kong extension, the kana and Cyrillic block, and some symbols.
func differsInBig5(code uint16) bool {
	switch code {
	case 0xa145, 0xa14e, 0xa15a, 0xa1c2, 0xa1c3, 0xa1c5, 0xa1e3, 0xa1f2, 0xa1f3, 0xa1fe,
		0xa240, 0xa241, 0xa242, 0xa244, 0xa246, 0xa247, 0xa2cc, 0xa2ce:
		return true
	}
	return code < firstBig5 || code > lastBig5 || 0xc6a1 <= code && code <= 0xc8fe
}

// big5Codes inverts the decoder, since x/text's encoder gives some common characters their Hong Kong codes.
var big5Codes = sync.OnceValue(func() map[rune]uint16 {
	codes, decoder := map[rune]uint16{}, encodings["BIG5"].NewDecoder()
	for code := uint16(lastBig5); code >= firstBig5; code-- { // If a character has two codes, the lower wins.
		decoded, err := decoder.Bytes(binary.BigEndian.AppendUint16(nil, code))
		if r, _ := utf8.DecodeRune(decoded); err == nil && r != utf8.RuneError && !differsInBig5(code) {
			codes[r] = code
		}
	}
	return codes
})

func encodeBig5(text []byte) (encoded []byte, ok bool) {
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			encoded = append(encoded, byte(r))
			continue
		}
		code, found := big5Codes()[r]
		if !found {
			return nil, false
		}
		encoded = binary.BigEndian.AppendUint16(encoded, code)
	}
	return encoded, true
}
