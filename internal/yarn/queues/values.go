package queues

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []element  `xml:",any"`
}

func (e element) attribute(name string) string {
	for _, a := range e.Attributes {
		if a.Name.Local == name {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// readXML returns what is inside the file's top element.
func readXML(file []byte, top string) ([]element, error) {
	if len(file) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return nil, err
	}
	var root element
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if err := decoder.Decode(&root); err != nil {
		return nil, fmt.Errorf("%w; it must be XML with <%s> at the top", err, top)
	}
	if root.XMLName.Local != top {
		return nil, fmt.Errorf("the top element is <%s>, but must be <%s>", root.XMLName.Local, top)
	}
	return root.Children, nil
}

// A setter stores one setting's text, or says what is wrong with it.
type setter func(text string) error

// tuning accepts a setting that only tunes Apache's implementation.
func tuning(string) error { return nil }

// only accepts a feature that Hyrax lacks, as long as it is switched off.
func only(off ...string) setter {
	return func(text string) error {
		for _, value := range off {
			if strings.EqualFold(strings.TrimSpace(text), value) {
				return nil
			}
		}
		return errUnsupported
	}
}

var errUnsupported = errors.New("it is not supported: remove it")

func number(text string, low, high float64) (float64, error) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(value >= low && value <= high) {
		return 0, fmt.Errorf("%q must be a number from %.0f to %.0f", strings.TrimSpace(text), low, high)
	}
	return value, nil
}

func float(to *float64, low, high float64) setter {
	return func(text string) (err error) {
		*to, err = number(text, low, high)
		return err
	}
}

// count takes -1 to leave the default.
func count(to *int) setter {
	return func(text string) error {
		value, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || value < -1 {
			return fmt.Errorf("%q must be a whole number, 0 or more", strings.TrimSpace(text))
		}
		if value >= 0 {
			*to = int(min(value, Unlimited))
		}
		return nil
	}
}

func duration(to *time.Duration, unit time.Duration) setter {
	return func(text string) error {
		value := -1
		err := count(&value)(text)
		if value >= 0 {
			*to = time.Duration(value) * unit
		}
		return err
	}
}

func boolean(to *bool) setter {
	return func(text string) error {
		text = strings.TrimSpace(text)
		if *to = strings.EqualFold(text, "true"); !*to && !strings.EqualFold(text, "false") {
			return fmt.Errorf("%q must be true or false", text)
		}
		return nil
	}
}

func acl(to *ACL) setter {
	return func(text string) error {
		*to = ParseACL(text)
		return nil
	}
}

// masterShare takes -1 for no limit of the queue's own.
func masterShare(to *float64) setter {
	return func(text string) error {
		if value, err := number(text, -1, -1); err == nil && value == -1 {
			text = "1"
		}
		return float(to, 0, 1)(text)
	}
}

var (
	namedAmount  = regexp.MustCompile(`^([a-z-]+)\s*=\s*([0-9.]+)\s*(%|[mgt]i?|)$`)
	suffixAmount = regexp.MustCompile(`([0-9.]+)\s*(%?)\s*([a-z]*)`)
	megabytes    = map[string]float64{"": 1, "mi": 1, "gi": 1 << 10, "ti": 1 << 20, "m": 1e6 / (1 << 20), "g": 1e9 / (1 << 20), "t": 1e12 / (1 << 20)}
)

// share reads "1024 mb, 2 vcores", "50%", "50% memory, 25% cpu", "memory-mb=1024, vcores=2" or
// "[memory=1Gi,vcores=2]". A resource that is not named keeps its value.
func share(to *Share) setter {
	return func(text string) error {
		bad := fmt.Errorf(`%q must be like "4096 mb, 4 vcores", "memory-mb=4096, vcores=4" or "50%%"; memory and cores are the only resources`, strings.TrimSpace(text))
		text = strings.Trim(strings.ToLower(text), "[] \t\r\n")
		var parts [][3]string // resource, number, unit
		if strings.Contains(text, "=") {
			for part := range strings.SplitSeq(text, ",") {
				m := namedAmount.FindStringSubmatch(strings.TrimSpace(part))
				if m == nil {
					return bad
				}
				parts = append(parts, [3]string(m[1:]))
			}
		} else {
			for _, m := range suffixAmount.FindAllStringSubmatch(text, -1) {
				parts = append(parts, [3]string{m[3], m[1], m[2]})
			}
			if parts == nil || strings.Trim(suffixAmount.ReplaceAllString(text, ""), ", \t\r\n") != "" {
				return bad
			}
		}
		for _, part := range parts {
			value, err := number(part[1], 0, Unlimited)
			amount := Amount{Fixed: value * megabytes[part[2]]}
			if part[2] == "%" {
				amount = Amount{Fraction: value / 100}
			}
			switch resource := part[0]; {
			case err != nil || amount.Fraction > 1:
				return bad
			case resource == "mb" || resource == "memory" || resource == "memory-mb":
				to.Memory = amount
			case resource == "vcores" || resource == "cpu":
				to.Cores = amount
			case resource == "" && part[2] == "%" && len(parts) == 1:
				*to = Share{amount, amount}
			default:
				return bad
			}
		}
		return nil
	}
}

func containerSize(q *Queue) setter {
	return func(text string) error {
		size := Share{Amount{Fixed: Unlimited}, Amount{Fixed: Unlimited}}
		if err := share(&size)(text); err != nil {
			return err
		}
		if size.Memory.Fraction+size.Cores.Fraction > 0 {
			return errors.New("a container's size cannot be a percentage: give megabytes and cores")
		}
		q.MaxContainerMB, q.MaxContainerCores = int(min(size.Memory.Fixed, Unlimited)), int(min(size.Cores.Fixed, Unlimited))
		return nil
	}
}
