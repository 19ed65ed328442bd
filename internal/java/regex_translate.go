package java

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A translator rewrites a Java pattern in Go's syntax.
type translator struct {
	rest      string
	out       strings.Builder
	flags     flags
	outer     []flags // those of the enclosing groups
	looksBack bool    // the pattern depends on the character before a match
}

// flags are spelled out rather than passed on, because Go folds case by Unicode and Java by
// ASCII, and because their dots exclude different characters.
type flags struct{ foldCase, dotAll bool }

func unsupported(what string) error { return fmt.Errorf("%s is not supported", what) }

func (t *translator) translate() (string, error) {
	if !utf8.ValidString(t.rest) {
		return "", errors.New("it is not UTF-8")
	}
	for t.rest != "" {
		if err := t.step(); err != nil {
			return "", err
		}
	}
	return t.out.String(), nil
}

func (t *translator) take() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return c
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) step() error {
	switch c := t.take(); c {
	case '\\':
		return t.escape()
	case '[':
		return t.class()
	case '(':
		return t.group()
	case ')':
		if len(t.outer) == 0 {
			return errors.New("a ) has no (")
		}
		t.flags, t.outer = t.outer[len(t.outer)-1], t.outer[:len(t.outer)-1]
		t.out.WriteByte(')')
	case '*', '+', '?', '{':
		return t.quantifier(c)
	case '.':
		if t.flags.dotAll {
			t.out.WriteString(`(?s:.)`)
		} else {
			t.out.WriteString(`[^\n\r\x{85}\x{2028}\x{2029}]`)
		}
	case '^', '$', '|':
		t.looksBack = t.looksBack || c == '^'
		t.out.WriteRune(c)
	default:
		t.literal(c)
	}
	return nil
}

func (t *translator) literal(c rune) { t.out.WriteString("[" + t.span(c, c) + "]") }

// span returns the inside of a class for low to high, with their other ASCII case if need be.
func (t *translator) span(low, high rune) string {
	s := fmt.Sprintf(`\x{%x}-\x{%x}`, low, high)
	for _, a := range []rune{'a', 'A'} {
		if from, to := max(low, a), min(high, a+25); t.flags.foldCase && from <= to {
			s += fmt.Sprintf("%c-%c", from^0x20, to^0x20)
		}
	}
	return s
}

func (t *translator) quantifier(c rune) error {
	t.out.WriteRune(c)
	if c == '{' {
		counts, rest, closed := strings.Cut(t.rest, "}")
		least, most, _ := strings.Cut(counts, ",")
		if !closed || !isCount(least) || most != "" && !isCount(most) {
			return errors.New("a { starts no repetition")
		}
		t.rest = rest
		t.out.WriteString(counts + "}")
	}
	if t.skip("+") {
		return unsupported("a possessive quantifier")
	}
	return nil
}

func isCount(s string) bool {
	n, err := strconv.Atoi(s)
	return err == nil && n >= 0 && strconv.Itoa(n) == s
}

func (t *translator) group() error {
	outer := t.flags
	switch {
	case t.skip("?="), t.skip("?!"):
		return unsupported("lookahead")
	case t.skip("?<="), t.skip("?<!"):
		return unsupported("lookbehind")
	case t.skip("?>"):
		return unsupported("an atomic group")
	case t.skip("?<"):
		_, t.rest, _ = strings.Cut(t.rest, ">")
		t.out.WriteByte('(')
	case t.skip("?"):
		letters := t.rest[:strings.IndexAny(t.rest, ":)")+1]
		if letters == "" {
			return errors.New("a (? starts no known group")
		}
		t.skip(letters)
		if err := t.setFlags(letters[:len(letters)-1]); err != nil || strings.HasSuffix(letters, ")") {
			return err
		}
		t.out.WriteString("(?:")
	default:
		t.out.WriteByte('(')
	}
	t.outer = append(t.outer, outer)
	return nil
}

func (t *translator) setFlags(letters string) error {
	on := true
	for _, letter := range letters {
		switch letter {
		case '-':
			on = false
		case 'i':
			t.flags.foldCase = on
		case 's':
			t.flags.dotAll = on
		default:
			return unsupported(fmt.Sprintf("the flag (?%c)", letter))
		}
	}
	return nil
}

func (t *translator) escape() error {
	switch {
	case t.skip("Q"):
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, c := range quoted {
			t.literal(c)
		}
	case t.rest != "" && strings.ContainsAny(t.rest[:1], "AbBz"):
		t.looksBack = true
		t.out.WriteString(`\` + string(t.take()))
	default:
		set, c, err := t.escapedItem()
		if err != nil {
			return err
		}
		if set == "" {
			set = t.span(c, c)
		}
		t.out.WriteString("[" + set + "]")
	}
	return nil
}

func (t *translator) class() error {
	t.out.WriteByte('[')
	if t.skip("^") {
		t.out.WriteByte('^')
	}
	for first := true; first || !t.skip("]"); first = false {
		set, low, err := t.classItem()
		high := low
		if err == nil && set == "" && !strings.HasPrefix(t.rest, "-]") && t.skip("-") {
			if set, high, err = t.classItem(); err == nil && (set != "" || high < low) {
				err = errors.New("a range in a class is not in order")
			}
		}
		if err != nil {
			return err
		}
		if set == "" {
			set = t.span(low, high)
		}
		t.out.WriteString(set)
	}
	t.out.WriteByte(']')
	return nil
}

// classItem reads either a named set, returned as the inside of a Go class, or one character.
func (t *translator) classItem() (set string, c rune, err error) {
	switch {
	case t.rest == "":
		return "", 0, errors.New("a [ has no ]")
	case t.skip("["):
		return "", 0, unsupported("a class inside a class")
	case t.skip("&&"):
		return "", 0, unsupported("intersecting classes with &&")
	case t.skip(`\`):
		return t.escapedItem()
	}
	return "", t.take(), nil
}

func (t *translator) escapedItem() (set string, c rune, err error) {
	if t.rest == "" {
		return "", 0, errors.New(`it ends with a \`)
	}
	switch c = t.take(); c {
	case 'd', 'D', 'w', 'W':
		return `\` + string(c), 0, nil
	case 's':
		return `[:space:]`, 0, nil
	case 'S':
		return `[:^space:]`, 0, nil
	case 'h':
		return `\t\x{20}\x{a0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}`, 0, nil
	case 'v':
		return `\n-\r\x{85}\x{2028}\x{2029}`, 0, nil
	case 'p', 'P':
		set, err = t.property(c == 'P')
		return set, 0, err
	case 't', 'n', 'r', 'f', 'a', 'e':
		return "", rune("\t\n\r\f\a\x1b"[strings.IndexRune("tnrfae", c)]), nil
	case 'x', 'u':
		c, err = t.codePoint(c)
		return "", c, err
	case '1', '2', '3', '4', '5', '6', '7', '8', '9', 'k':
		return "", 0, unsupported("a back reference")
	}
	if c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
		return "", 0, unsupported(`the escape \` + string(c))
	}
	return "", c, nil
}

func (t *translator) codePoint(kind rune) (rune, error) {
	size := 2
	if kind == 'u' {
		size = 4
	}
	var digits string
	if kind == 'x' && t.skip("{") {
		digits, t.rest, _ = strings.Cut(t.rest, "}")
	} else if len(t.rest) >= size {
		digits, t.rest = t.rest[:size], t.rest[size:]
	}
	c, err := strconv.ParseUint(digits, 16, 21)
	if err != nil || !utf8.ValidRune(rune(c)) {
		return 0, unsupported(fmt.Sprintf(`the character \%c%s`, kind, digits))
	}
	return rune(c), nil
}

const posixClasses = "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space"

func (t *translator) property(negated bool) (string, error) {
	var name string
	if t.skip("{") {
		name, t.rest, _ = strings.Cut(t.rest, "}")
	} else {
		name = string(t.take())
	}
	not := ""
	if negated {
		not = "^"
	}
	bare, hasIs := strings.CutPrefix(name, "Is")
	switch {
	case t.flags.foldCase && slices.Contains(strings.Fields("Lower Upper Ll Lu Lt"), bare):
		return "", unsupported(`\p{` + name + `} under (?i)`)
	case slices.Contains(strings.Fields(posixClasses), name):
		return "[:" + not + strings.ToLower(name) + ":]", nil
	case unicode.Categories[bare] != nil, hasIs && unicode.Scripts[bare] != nil:
		return `\p{` + not + bare + `}`, nil
	}
	return "", unsupported(`the property \p{` + name + `}`)
}
