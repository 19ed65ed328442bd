package java

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

var x500Keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// x500SET is one part of a name. Package asn1 needs the suffix.
type x500SET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// X500Name is X500Principal.getName of a name in DER. Go's pkix.Name would sort its parts, and drop repeated ones.
func X500Name(der []byte) (string, error) {
	var name []x500SET
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return "", fmt.Errorf("an X.500 name: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(name) {
		var attributes []string
		for _, attribute := range set {
			var text string
			keyword, known := x500Keywords[attribute.Type.String()]
			if !known {
				keyword = attribute.Type.String()
			}
			if _, err := asn1.Unmarshal(attribute.Value.FullBytes, &text); known && err == nil {
				attributes = append(attributes, keyword+"="+escapeX500(text))
			} else {
				attributes = append(attributes, fmt.Sprintf("%s=#%x", keyword, attribute.Value.FullBytes))
			}
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func escapeX500(text string) string {
	const blanks = " \r"
	lead, trail := len(text)-len(strings.TrimLeft(text, blanks)), len(strings.TrimRight(text, blanks))
	var b strings.Builder
	for i, r := range text {
		if r == 0 {
			b.WriteString(`\00`)
			continue
		}
		if i < lead || i >= trail || strings.ContainsRune(`,=+<>#;"\`, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
