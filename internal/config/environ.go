package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	variablePrefix = "POOLER_"
	urlVariable    = variablePrefix + "URL"
)

func poolerVariables(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) {
			variables[name] = value
		}
	}
	return variables
}

// readVariables applies POOLER_<SETTING>. An unknown name is no error, because Kubernetes
// sets POOLER_PORT and others in every pod that can see a service called "pooler".
func (c *Config) readVariables(variables map[string]string) error {
	global := globalScope()
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		suggestion := closest(strings.TrimPrefix(variable, variablePrefix), global.names())
		if suggestion == "" {
			continue
		}
		if meant := variablePrefix + strings.ToUpper(suggestion); variable != meant {
			c.parseWarnings = append(c.parseWarnings, fmt.Sprintf("%s is ignored; did you mean %s?", variable, meant))
			continue
		}
		if err := global.set(&c.Settings, suggestion, variables[variable]); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}
