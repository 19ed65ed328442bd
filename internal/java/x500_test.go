package java

import (
	"encoding/hex"
	"strings"
	"testing"
)

// Java 25 made these encodings, and printed the names.
var x500Names = map[string]string{
	`O=Example,CN=alice,CN=users,DC=corp,DC=com`: "305d31133011060a0992268993f22c6401191603636f6d31143012060a0992268993f22c6401191604636f7270" +
		"310e300c060355040313057573657273310e300c06035504031305616c6963653110300e060355040a13074578616d706c65",
	`1.2.840.113549.1.9.1=#16056140622e63,2.5.4.5=#13023132,CN=x+UID=u,STREET=s,L=l,ST=t,C=DE,OU=o`: "307d310a3008060355040b13016f310b30090603550406130244" +
		"45310a30080603550408130174310a3008060355040713016c310a30080603550409130173311b30080603550403130178300f060a0992268993f22c640101130175" +
		"310b30090603550405130231323114301206092a864886f70d01090116056140622e63",
	`CN=\ a\,b\=c\#d\;\<\>\"\\\+é\ `: "301c311a301806035504030c1120612c623d6323643b3c3e225c2bc3a920", //nolint:gocritic // the space is the case
}

func TestX500Name(t *testing.T) {
	for want, encoded := range x500Names {
		der, _ := hex.DecodeString(encoded)
		if got, err := X500Name(der); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func FuzzX500Name(f *testing.F) {
	for _, encoded := range x500Names {
		der, _ := hex.DecodeString(encoded)
		f.Add(der)
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		if name, _ := X500Name(der); strings.Contains(name, "\x00") {
			t.Errorf("%x gives %q", der, name)
		}
	})
}
