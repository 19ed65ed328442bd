package conf

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"strings"
)

const (
	maxSubstitutions = 20 // in one value, as in Hadoop
	maxValueSize     = 1 << 20
)

// expand replaces ${key}, ${env.NAME}, ${user.name} and ${user.home} in every value, and leaves unknown names as they are.
// It runs where settings are read, so a server never fills in its own environment for a client.
func (s Settings) expand() error {
	expanded := Settings{}
	for key, value := range s {
		for done, substitutions := 0, 0; ; {
			before, rest, opened := strings.Cut(value[done:], "${")
			name, after, closed := strings.Cut(rest, "}")
			if !opened || !closed {
				break
			}
			replacement, known := s.variable(name)
			if !known {
				done = len(value) - len(after)
				continue
			}
			done += len(before)
			value = value[:done] + replacement + after
			if substitutions++; substitutions > maxSubstitutions || len(value) > maxValueSize {
				return fmt.Errorf("the setting %s refers to itself or to too many others: write its value out", key)
			}
			expanded[key] = value
		}
	}
	maps.Copy(s, expanded)
	return nil
}

func (s Settings) variable(name string) (string, bool) {
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		variable, fallback, hasFallback := strings.Cut(variable, ":-")
		if value, set := os.LookupEnv(variable); value != "" || !hasFallback {
			return value, set
		}
		return fallback, true
	}
	if value, given := s.Lookup(name); given {
		return value, true
	}
	switch current, err := user.Current(); { // two of Java's system properties
	case err == nil && name == "user.name":
		return current.Username, true
	case err == nil && name == "user.home":
		return current.HomeDir, true
	}
	return "", false
}
