package site

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

var hostPattern = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// ReadHosts reads a file such as dfs.hosts.exclude. It returns each HOST or HOST:PORT, in lower case.
func ReadHosts(path string) ([]string, error) {
	text, err := conf.ReadText(path)
	if err != nil {
		return nil, err
	}
	hosts, err := parseHosts(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

func parseHosts(text string) (hosts []string, err error) {
	for line := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		for host := range strings.FieldsSeq(line) {
			if !hostPattern.MatchString(host) {
				return nil, fmt.Errorf("%.100q is not a host: write one name or address a line", host)
			}
			hosts = append(hosts, strings.ToLower(host))
		}
	}
	return hosts, nil
}
