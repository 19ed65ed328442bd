package glob

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// compile returns a matcher for one component of a pattern or, if it has no
// wildcard, the name that it spells.
func compile(component string) (literal string, matcher *regexp.Regexp, err error) {
	if !strings.ContainsAny(component, `\*?[{`) {
		return component, nil, nil
	}
	runes := []rune(component)
	malformed := func(what string, position int) error {
		return &SyntaxError{fmt.Sprintf("error parsing regexp: %s at pos %d: `%s`", what, position, component)}
	}
	var name, expr strings.Builder
	wild, inSet, depth := false, false, 0
	for i := 0; i < len(runes); i++ {
		syntax := ""
		switch c := runes[i]; {
		case c == '\\':
			if i++; i == len(runes) {
				return "", nil, malformed("Missing escaped character", i)
			}
		case c == '[' && inSet:
			return "", nil, malformed("Unclosed character class", i)
		case c == '[':
			if syntax, inSet = "[", true; i+1 < len(runes) && (runes[i+1] == '!' || runes[i+1] == '^') {
				syntax, i = "[^", i+1
			}
		case inSet:
			if c == ']' || c == '-' {
				syntax, inSet = string(c), c != ']'
			}
		case c == '*':
			syntax = ".*"
		case c == '?':
			syntax = "."
		case c == '{':
			syntax, depth = "(?:", depth+1
		case c == ',' && depth > 0:
			syntax = "|"
		case c == '}' && depth > 0:
			syntax, depth = ")", depth-1
		}
		if wild = wild || syntax != ""; syntax == "" {
			name.WriteRune(runes[i])
			syntax = quoteRune(runes[i])
		}
		expr.WriteString(syntax)
	}
	switch {
	case inSet:
		return "", nil, malformed("Unclosed character class", len(runes))
	case depth > 0:
		return "", nil, malformed("Unclosed group", len(runes))
	case !wild:
		return name.String(), nil, nil
	}
	if matcher, err = regexp.Compile("^(?s:" + expr.String() + ")$"); err != nil {
		return "", nil, &SyntaxError{err.Error()}
	}
	return "", matcher, nil
}

func quoteRune(c rune) string {
	if c <= unicode.MaxASCII && (unicode.IsPunct(c) || unicode.IsSymbol(c)) {
		return `\` + string(c)
	}
	return string(c)
}
