package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// closest returns the known name that name is a slip of the hand for, or "". A far-fetched guess would mislead.
func closest(name string, known []string) string {
	name = strings.ToLower(name)
	best, bestDistance := "", 0
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(name, candidate)
		if isTypo(name, candidate, distance) && (best == "" || distance < bestDistance) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// isTypo allows two edits. Those would turn one short word into another, so there they must be a swap of letters.
func isTypo(name, candidate string, distance int) bool {
	const shortWord = 5
	if distance != 2 {
		return distance < 2
	}
	return len(candidate) > shortWord || slices.Equal(slices.Sorted(slices.Values([]byte(name))), slices.Sorted(slices.Values([]byte(candidate))))
}

// didYouMean ends an error message. It is empty without a suggestion.
func didYouMean(suggestion string) string {
	if suggestion == "" {
		return ""
	}
	return "; did you mean " + suggestion + "?"
}

func unknownSection(name string, known []string) error {
	if suggestion := closest(name, known); suggestion != "" {
		return fmt.Errorf("unknown section %q; did you mean [%s]?", name, suggestion)
	}
	return fmt.Errorf("unknown section %q; the sections are [%s]", name, strings.Join(known, "], ["))
}

// unknownSetting says where a setting belongs, or what was probably meant.
func unknownSetting(name, section string, known []string) error {
	sections := sectionsOf(name)
	if sections == "" {
		return fmt.Errorf("unknown setting %q in %s%s", name, section, didYouMean(closest(name, known)))
	}
	// This one setting has another name in [pooler] than in the sections that override it.
	for _, counterpart := range []string{"default_" + name, strings.TrimPrefix(name, "default_")} {
		if slices.Contains(known, counterpart) {
			return fmt.Errorf("%s belongs in %s; in %s, write %s", name, sections, section, counterpart)
		}
	}
	return fmt.Errorf("%s belongs in %s, not in %s", name, sections, section)
}
