package config

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize leaves room for an auth file with 400,000 SCRAM secrets.
const maxFileSize = 64 << 20

// Text that is copied from a page often has a no-break space, which looks like a plain one.
const (
	noBreakSpace = '\u00a0'
	retypeSpace  = "the line has a no-break space (U+00A0): type a plain space in its place"
)

var errNUL = errors.New("found a NUL character (save the file as UTF-8)")

// ReadText reads a file as UTF-8, or as what its byte order mark says.
func ReadText(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s: the file is larger than %d MiB", file, maxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return string(text), nil
}

// numberedLines counts from 1, and takes LF, CRLF or CR as the end of a line.
func numberedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
			number++
			if !yield(number, line) {
				return
			}
		}
	}
}
