package webhdfs

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/web"
)

// parameters reads a query's values, and remembers the first that is bad.
type parameters struct {
	web.Query
	op  string
	err error
}

func (p *parameters) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parameters) invalid(name, want string) {
	p.fail(rpc.Errorf(classArgument, "Invalid value for webhdfs parameter %q: %.100q is not %s", name, p.Get(name), want))
}

func (p *parameters) required(name string) string {
	value := p.Get(name)
	if value == "" {
		p.fail(rpc.Errorf(classArgument, "Required param %s for op: %s is null or empty", name, p.op))
	}
	return value
}

// has is false for "null" too, which is how Java's client leaves out a number.
func (p *parameters) has(name string) bool { return p.Get(name) != "" && p.Get(name) != "null" }

func (p *parameters) boolean(name string, otherwise bool) bool {
	switch strings.ToLower(p.Get(name)) {
	case "true":
		return true
	case "false":
		return false
	case "":
	default:
		p.invalid(name, "true or false")
	}
	return otherwise
}

func (p *parameters) number(name string, otherwise, least int64) int64 {
	if !p.has(name) {
		return otherwise
	}
	n, err := strconv.ParseInt(p.Get(name), 10, 64)
	if err != nil || n < least {
		p.invalid(name, "a whole number from "+strconv.FormatInt(least, 10))
		return otherwise
	}
	return n
}

// replication returns 0 if none is given.
func (p *parameters) replication() int {
	n := p.number("replication", 0, 1)
	if n >= 1<<15 {
		p.invalid("replication", "a short number")
	}
	return int(n)
}

func (p *parameters) mode(name string, otherwise uint32) uint32 {
	if !p.has(name) {
		return otherwise
	}
	mode, err := strconv.ParseUint(p.Get(name), 8, 10)
	if err != nil {
		p.invalid(name, "an octal mode from 0 to 1777")
	}
	return uint32(mode)
}

// flags returns a comma-separated list of known words, in upper case.
func (p *parameters) flags(name string, known ...string) []string {
	flags := strings.FieldsFunc(strings.ToUpper(p.Get(name)), func(r rune) bool { return r == ',' || r == ' ' })
	if slices.ContainsFunc(flags, func(flag string) bool { return !slices.Contains(known, flag) }) {
		p.invalid(name, "among "+strings.Join(known, ", "))
	}
	return flags
}
