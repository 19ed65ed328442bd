package java

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A Regex is a java.util.regex pattern that Go's engine matches with the same meaning.
// \b and \B go by ASCII letters, as they do from Java 19 on.
type Regex struct {
	first   *regexp.Regexp // finds a match from the start of the text
	next    *regexp.Regexp // the same after one character of context; nil if none is needed
	literal string         // the whole pattern, if it is plain text
}

// CompileRegex translates a Java pattern. It refuses, by name, what Go cannot match or would
// match differently.
func CompileRegex(pattern string) (*Regex, error) {
	t := translator{rest: pattern}
	source, err := t.translate()
	r := &Regex{}
	if err == nil {
		r.first, err = regexp.Compile(source)
	}
	if err == nil && t.looksBack {
		r.next, err = regexp.Compile(`(?s:.)(` + source + `)`)
	}
	if err != nil {
		return nil, fmt.Errorf("regular expression %q: %w", pattern, err)
	}
	if prefix, whole := r.first.LiteralPrefix(); whole && r.Groups() == 0 && !t.looksBack {
		r.literal = prefix
	}
	return r, nil
}

// Groups returns the number of capturing groups.
func (r *Regex) Groups() int { return r.first.NumSubexp() }

// Matches reports whether Matcher.find would succeed on s.
func (r *Regex) Matches(s string) bool { return r.first.MatchString(s) }

// Find calls yield with one group of each match that Matcher.find gives in s, which must be
// valid UTF-8. It fails if that group took no part in a match.
func (r *Regex) Find(s string, group int, yield func(string)) error {
	if r.literal != "" {
		for range strings.Count(s, r.literal) {
			yield(r.literal)
		}
		return nil
	}
	// Go's FindAll would skip an empty match that touches the match before it; Java does not.
	for from := 0; from <= len(s); {
		base, match := r.matchFrom(s, from, group)
		if match == nil {
			break
		}
		if match[2*group] < 0 {
			return fmt.Errorf("group %d took no part in the match %q", group, s[base+match[0]:base+match[1]])
		}
		yield(s[base+match[2*group] : base+match[2*group+1]])
		from = base + match[1]
		if match[0] == match[1] {
			c, size := utf8.DecodeRuneInString(s[from:])
			if c > 0xFFFF && r.next == nil {
				yield("") // Java steps into the middle of a surrogate pair, and matches there too
			}
			from += max(size, 1)
		}
	}
	return nil
}

// matchFrom returns the first match at or after from, as offsets from base.
func (r *Regex) matchFrom(s string, from, group int) (base int, match []int) {
	switch {
	case from > 0 && r.next != nil:
		_, size := utf8.DecodeLastRuneInString(s[:from])
		if match = r.next.FindStringSubmatchIndex(s[from-size:]); match == nil {
			return 0, nil
		}
		return from - size, match[2:]
	case group == 0:
		return from, r.first.FindStringIndex(s[from:])
	}
	return from, r.first.FindStringSubmatchIndex(s[from:])
}
