package config

import "time"

// ParseTime reads a time as the settings do: seconds, or a number and a unit.
func ParseTime(text string) (time.Duration, error) { return duration().parse(text) }
