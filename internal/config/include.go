package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	includeKey = "include"
	// maxTOMLFiles leaves room for a file for each tenant.
	maxTOMLFiles = 100_000
)

var errMisplacedInclude = errors.New("include belongs at the top of the file, above the first [section]")

// A fileID is the same for every name of one file.
type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev has another type on macOS.
}

// includePatterns takes one string, or a list of them.
func includePatterns(value any) (patterns []string, _ error) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		pattern, _ := item.(string)
		if pattern == "" {
			return nil, errors.New(`write include = ["conf.d/*.toml"], with each file or pattern in quotes`)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// readIncludes reads the files that an include names, where that line stands.
func (r *tomlReader) readIncludes(n node) error {
	patterns, err := includePatterns(n.value)
	if err != nil {
		return n.fail(err)
	}
	for _, pattern := range patterns {
		found, err := r.match(n, pattern)
		if err != nil {
			return n.fail(fmt.Errorf("include %q: %w", pattern, err))
		}
		for _, name := range found.paths {
			file, id, err := r.openIncluded(name, found.byWildcard)
			if err != nil {
				return n.fail(fmt.Errorf("include %q: %w", pattern, err))
			}
			if file == nil {
				continue
			}
			if err := r.readFile(file, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// match lets a pattern match nothing, as it does before the first tenant has come.
func (r *tomlReader) match(n node, pattern string) (matches, error) {
	found, err := expand(filepath.Dir(n.file.name), pattern)
	if err != nil || !found.byWildcard {
		return found, err
	}
	c := r.config
	c.mayBeEmpty = true
	if len(found.paths) > 0 {
		c.includedDirs = append(c.includedDirs, found.dir)
		return found, nil
	}
	warning := fmt.Sprintf("%s: include %q matches no file", n.place(), pattern)
	if _, err := os.Stat(found.dir); err != nil {
		// A volume that has been unmounted must not take its databases away.
		if slices.Contains(r.runningDirs, found.dir) {
			return found, fmt.Errorf("%w; to drop what its files defined, leave the directory empty or remove the include", err)
		}
		warning += ", because there is no directory " + found.dir
	}
	c.parseWarnings = append(c.parseWarnings, warning)
	return found, nil
}

// openIncluded returns no file for one that has been read already, or for a directory that a wildcard has matched.
func (r *tomlReader) openIncluded(name string, byWildcard bool) (file *tomlFile, id fileID, _ error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, id, err
	}
	id = idOf(info)
	switch {
	case info.IsDir() && byWildcard:
		return nil, id, nil
	case info.IsDir():
		return nil, id, fmt.Errorf("%s is a directory: add /*.toml for the files in it", name)
	case !info.Mode().IsRegular():
		return nil, id, fmt.Errorf("%s is not a regular file", name)
	case !byWildcard && slices.Contains(r.open, id):
		return nil, id, fmt.Errorf("%s includes itself", name)
	case r.seen[id]:
		return nil, id, nil
	case len(r.open) > maxIncludeDepth:
		return nil, id, fmt.Errorf("files are included more than %d deep", maxIncludeDepth)
	}
	text, err := ReadText(name)
	if err != nil {
		return nil, id, err
	}
	r.size += len(text)
	if r.size > maxFileSize || len(r.seen) > maxTOMLFiles {
		return nil, id, fmt.Errorf("the included files come to more than %d MiB or %d files", maxFileSize>>20, maxTOMLFiles)
	}
	return &tomlFile{name, text}, id, nil
}

// matches is what a pattern stands for.
type matches struct {
	paths      []string // paths are sorted. Without a wildcard there is one, which need not exist.
	byWildcard bool
	dir        string // dir is where the first wildcard applies.
}

// expand is not filepath.Glob, which takes base for a pattern too, matches hidden files, and calls a directory that it
// cannot read empty.
func expand(base, pattern string) (matches, error) {
	if strings.Contains(pattern, "**") {
		return matches{}, errors.New("** is not supported: write one * for each level of directories")
	}
	if filepath.IsAbs(pattern) {
		base = "/"
	}
	found := matches{paths: []string{base}}
	for part := range strings.SplitSeq(filepath.Clean(pattern), "/") {
		if !found.byWildcard {
			path := filepath.Join(found.paths[0], part)
			// A name that exists as it is written, such as "tenants [eu]", is no pattern.
			if !hasWildcard(part) || !strings.Contains(part, "*") && exists(path) {
				found.paths[0] = path
				continue
			}
			found.byWildcard, found.dir = true, found.paths[0]
		}
		var next []string
		for _, dir := range found.paths {
			paths, err := matchIn(dir, part)
			if err != nil {
				return found, err
			}
			next = append(next, paths...)
		}
		found.paths = next
	}
	return found, nil
}

func hasWildcard(part string) bool { return strings.ContainsAny(part, "*?[") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// matchIn lists what one part of a pattern matches in dir, which may be no directory at all.
func matchIn(dir, part string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	for _, entry := range entries {
		matched, err := filepath.Match(part, entry.Name())
		if err != nil {
			return nil, err
		}
		if matched && !isLeftover(entry.Name(), part) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, nil
}

// isLeftover reports whether a name is hidden, as Kubernetes' ..data is, or a copy that an editor or a package manager
// has left. A pattern that spells out the mark still matches it.
func isLeftover(name, part string) bool {
	for _, prefix := range []string{".", "#"} {
		if strings.HasPrefix(name, prefix) && !strings.HasPrefix(part, prefix) {
			return true
		}
	}
	for _, suffix := range []string{
		"~", ".bak", ".old", ".orig", ".rej", ".save", ".swp", ".tmp", ".disabled",
		".dpkg-dist", ".dpkg-new", ".dpkg-old", ".rpmnew", ".rpmsave",
	} {
		if strings.HasSuffix(name, suffix) && !strings.HasSuffix(part, suffix) {
			return true
		}
	}
	return false
}
