package hba

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pooler/internal/config"
	"pooler/internal/process/filewatch"
)

// maxFiles and maxBytes count a file each time it is included, since a few small files can multiply each other.
const (
	maxDepth = 10 // maxDepth is PostgreSQL's limit.
	maxFiles = 10_000
	maxBytes = 16 << 20
)

// line is a logical line, with its @files expanded.
type line struct {
	file   string
	number int
	fields []field
}

func (l line) position() string { return fmt.Sprintf("%s:%d", l.file, l.number) }

// reader follows includes, and collects the warnings of one Load.
type reader struct {
	open     []fs.FileInfo // open is the chain of includes being read.
	files    int
	bytes    int64
	warnings []string

	versions     filewatch.Versions
	unterminated []string
}

func (r *reader) warn(at line, format string, args ...any) {
	r.warnings = append(r.warnings, at.position()+": "+fmt.Sprintf(format, args...))
}

// read calls visit for each line of file that is not blank or a comment, and for those of the files that it includes.
func (r *reader) read(file string, visit func(line) error) error {
	text, err := r.enter(file)
	if err != nil {
		return err
	}
	defer func() { r.open = r.open[:len(r.open)-1] }()

	at := line{file: file, number: 1}
	var parts []string
	// Two added newlines give a backslash on the last line an empty line to continue into.
	for physical := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n\n") {
		part, continued := strings.CutSuffix(strings.TrimSuffix(physical, "\n"), `\`)
		parts = append(parts, part)
		if continued {
			continue
		}
		if err := r.parseLine(at, parts, visit); err != nil {
			return fmt.Errorf("%s: %w", at.position(), err)
		}
		at.number += len(parts)
		parts = parts[:0]
	}
	return nil
}

// enter checks the limits before it reads anything, and adds file to the chain of includes.
func (r *reader) enter(file string) (string, error) {
	r.versions.Note(file)
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	r.files++
	r.bytes += info.Size()
	switch {
	case !info.Mode().IsRegular() && file != os.DevNull:
		return "", fmt.Errorf("%s is not a regular file", file)
	case slices.ContainsFunc(r.open, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
		return "", fmt.Errorf("%s includes itself", file)
	case len(r.open) > maxDepth:
		return "", fmt.Errorf("%s: includes are nested more than %d deep", file, maxDepth)
	case r.files > maxFiles:
		return "", fmt.Errorf("%s: more than %d files are included", file, maxFiles)
	case r.bytes > maxBytes:
		return "", fmt.Errorf("%s: the rules and what they include exceed %d MiB", file, maxBytes>>20)
	}
	text, err := config.ReadText(file)
	if err != nil {
		return "", err
	}
	if before, _, found := strings.Cut(text, "\x00"); found {
		return "", fmt.Errorf("%s:%d: a zero byte: save the file as UTF-8", file, 1+strings.Count(before, "\n"))
	}
	if text != "" && !strings.ContainsAny(text[len(text)-1:], "\r\n") {
		r.unterminated = append(r.unterminated, file)
	}
	r.open = append(r.open, info)
	return text, nil
}

func (r *reader) parseLine(at line, parts []string, visit func(line) error) error {
	fields, comment, err := split(strings.Join(parts, ""))
	if err != nil {
		return err
	}
	// PgBouncer knows no continuation, and would have obeyed the swallowed line.
	if last := parts[len(parts)-1]; len(comment) > len(last) {
		if swallowed, _, _ := split(last); len(swallowed) > 0 {
			r.warn(at, "the comment ends in a backslash, so line %d is part of it", at.number+len(parts)-1)
		}
	}
	if len(fields) == 0 {
		return nil
	}
	if len(fields) == 2 && len(fields[0]) == 1 && len(fields[1]) == 1 {
		target := resolvePath(at.file, fields[1][0].text)
		switch fields[0][0].text {
		case "include":
			return r.read(target, visit)
		case "include_if_exists":
			r.versions.Note(target)
			if _, err := os.Stat(target); errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return r.read(target, visit)
		case "include_dir":
			return r.readDir(target, visit)
		}
	}
	for i, words := range fields {
		fields[i], err = r.expand(at.file, words)
		if err != nil {
			return err
		}
		// What follows may be the rest of an unquoted password, which an error would show as a file's name.
		if slices.ContainsFunc(words, token.isPassword) {
			break
		}
	}
	at.fields = fields
	return visit(at)
}

func (r *reader) readDir(dir string, visit func(line) error) error {
	r.versions.Note(dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || strings.HasPrefix(name, ".") || !strings.HasSuffix(name, ".conf") {
			continue
		}
		if err := r.read(filepath.Join(dir, name), visit); err != nil {
			return err
		}
	}
	return nil
}

// expand replaces each @file by the words in it. The result may be empty.
func (r *reader) expand(file string, words field) (field, error) {
	var result field
	for i, word := range words {
		if word.isPassword() {
			return append(result, words[i:]...), nil
		}
		if !word.hasSigil("@") {
			result = append(result, word)
			continue
		}
		err := r.read(resolvePath(file, word.text[1:]), func(l line) error {
			result = append(result, slices.Concat(l.fields...)...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func resolvePath(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), name)
}

// list takes the line's next field.
func (l *line) list(what string) (field, error) {
	if len(l.fields) == 0 {
		return nil, fmt.Errorf("the line ends before its %s", what)
	}
	next := l.fields[0]
	l.fields = l.fields[1:]
	return next, nil
}

// word takes the line's next field, which may not be a list.
func (l *line) word(what string) (token, error) {
	next, err := l.list(what)
	if err != nil {
		return token{}, err
	}
	if len(next) != 1 {
		return token{}, fmt.Errorf("the %s takes one value, not %d", what, len(next))
	}
	return next[0], nil
}
