package sqlscan

import (
	"slices"
	"strings"
)

// Options describes the connection that a text arrives on.
type Options struct {
	// BackslashEscapes is set when standard_conforming_strings is off.
	BackslashEscapes bool
	Encoding         Encoding
	// Mentions asks for the custom names read by current_setting and SHOW. With or without it, a text that raises
	// SetsUnknown gets its string literals that are shaped like such a name.
	Mentions bool
	// Catalog is nil if names are not looked up.
	Catalog Catalog
	// Transcodes is set if the client's encoding is not the server's.
	Transcodes bool
	// OwnSQL says that dynamic SQL is made only from the text's own strings and from relations' names.
	OwnSQL bool
}

// Encoding is a family of client encodings. In the zero value, a byte that looks like ASCII is ASCII.
type Encoding uint8

const (
	asciiSafe  Encoding = iota
	shiftJIS            // shiftJIS is like doubleByte, but has one range of single bytes.
	doubleByte          // doubleByte reads the four-byte characters of GB18030 as two pairs.
	johab               // johab has a three-byte form, because PostgreSQL measures it as EUC.
)

// EncodingOf returns the family of a client_encoding, under any name that PostgreSQL takes for it.
func EncodingOf(clientEncoding string) Encoding {
	if clientEncoding == "UTF8" {
		return asciiSafe
	}
	switch strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(clientEncoding)) {
	case "sjis", "shiftjis", "mskanji", "win932", "windows932", "shiftjis2004":
		return shiftJIS
	case "big5", "win950", "windows950", "gbk", "win936", "windows936", "uhc", "win949", "windows949", "gb18030":
		return doubleByte
	case "johab":
		return johab
	}
	return asciiSafe
}

// Mask returns a text in which no part of a multibyte character looks like ASCII. That is a copy, if it has to be.
func (e Encoding) Mask(text []byte) []byte {
	if e == asciiSafe {
		return text
	}
	masked := slices.Clone(text)
	e.mask(masked, 0)
	return masked
}

// mask changes a chunk in place. It takes and returns the bytes that are left of a character.
func (e Encoding) mask(chunk []byte, trailing uint8) uint8 {
	for i, c := range chunk {
		if trailing > 0 {
			trailing--
			chunk[i] |= 0x80
		} else {
			trailing = e.trailing(c)
		}
	}
	return trailing
}

// trailing returns how many bytes after lead belong to its character and may look like ASCII.
func (e Encoding) trailing(lead byte) uint8 {
	switch {
	case e == asciiSafe, lead < 0x80, e == shiftJIS && lead >= 0xa1 && lead <= 0xdf:
		return 0
	case e == johab && lead == 0x8f:
		return 2
	}
	return 1
}
