package zoocfg

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// The formats of a store.
const pemFormat, pkcs12Format, jksFormat = "PEM", "PKCS12", "JKS"

// A store is a file of keys and certificates.
type store struct {
	content          []byte
	format, password string
}

func (r *reader) keyStore(why string) {
	r.store("ssl.keyStore", why, func(s store) error {
		certificate, err := s.identity()
		r.TLS.Certificates = []tls.Certificate{certificate}
		return err
	})
}

func (r *reader) trustStore(why string) (pool *x509.CertPool) {
	r.store("ssl.trustStore", why, func(s store) (err error) {
		pool, err = s.authorities()
		return err
	})
	return pool
}

// store reads the keys under a prefix. Without a type, the file's extension gives it.
func (r *reader) store(prefix, why string, decode func(store) error) {
	path, password, passwordPath := r.path(prefix+".location"), r.text(prefix+".password"), r.path(prefix+".passwordPath")
	kind := strings.ToUpper(cmp.Or(r.text(prefix+".type"), strings.TrimPrefix(filepath.Ext(path), ".")))
	if path == "" {
		r.problems = append(r.problems, fmt.Errorf("the setting %s.location is missing: %s", prefix, why))
		return
	}
	if passwordPath != "" {
		text, err := conf.ReadText(passwordPath)
		if password = strings.TrimRight(string(text), "\r\n"); err != nil {
			r.refuse(prefix+".passwordPath", passwordPath, err.Error())
			return
		}
	}
	read := os.ReadFile
	if kind == pemFormat {
		read = conf.ReadText
	}
	content, err := read(path)
	switch {
	case err != nil:
	case kind == pemFormat:
		err = decode(store{content, pemFormat, password})
	case !slices.Contains([]string{pkcs12Format, "P12", jksFormat}, kind):
		err = fmt.Errorf("its type is %.16q, and Hyrax reads PEM, PKCS12 and JKS. Set %s.type, or convert it with keytool -importkeystore", kind, prefix)
	case bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}): // keytool writes either format under either name
		err = decode(store{content, jksFormat, password})
	default:
		err = decode(store{content, pkcs12Format, password})
	}
	if err != nil {
		r.refuse(prefix+".location", path, err.Error())
	}
}

func (s store) identity() (certificate tls.Certificate, err error) {
	if s.format == pkcs12Format {
		key, leaf, authorities, err := pkcs12.DecodeChain(s.content, s.password)
		if err != nil {
			return certificate, err
		}
		certificate = tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
		for _, authority := range authorities {
			certificate.Certificate = append(certificate.Certificate, authority.Raw)
		}
		return certificate, nil
	}
	if s.format == jksFormat {
		if s.content, _, err = s.jksAsPEM(); err == nil && s.content == nil {
			err = errors.New("it holds no key that its password opens. Give the key the store's password with keytool -keypasswd")
		}
	} else if bytes.Contains(s.content, []byte("ENCRYPTED")) {
		err = errors.New("its key is encrypted. Decrypt it with openssl pkey, or use PKCS12")
	}
	if err != nil {
		return certificate, err
	}
	return tls.X509KeyPair(s.content, s.content)
}

func (s store) authorities() (pool *x509.CertPool, err error) {
	pool = x509.NewCertPool()
	switch s.format {
	case pkcs12Format:
		var authorities []*x509.Certificate
		if _, own, others, keyErr := pkcs12.DecodeChain(s.content, s.password); keyErr != nil {
			authorities, err = pkcs12.DecodeTrustStore(s.content, s.password)
		} else if authorities = append(authorities, own); len(others) > 0 { // the key's chain is not trusted, and looks the same
			err = errors.New("it holds a key beside other certificates. Put those to trust in a store of their own with keytool -importcert, or convert it to JKS")
		}
		for _, authority := range authorities {
			pool.AddCert(authority)
		}
	case jksFormat:
		_, s.content, err = s.jksAsPEM()
		fallthrough
	default:
		pool.AppendCertsFromPEM(s.content)
	}
	if err == nil && pool.Equal(x509.NewCertPool()) {
		err = errors.New("it holds no certificate. Add those of the authorities that sign the other side's")
	}
	return pool, err
}

// jksAsPEM returns the first key with its chain, and the trusted certificates, which in Java include each key's own.
func (s store) jksAsPEM() (identity, trusted []byte, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(s.content), []byte(s.password)); err != nil {
		return nil, nil, fmt.Errorf("it is damaged, or its password is wrong: %w", err)
	}
	appendBlock := func(text []byte, kind string, content []byte) []byte {
		return append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})...)
	}
	for _, alias := range jks.Aliases() {
		if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			trusted = appendBlock(trusted, "CERTIFICATE", entry.Certificate.Content)
		} else if chain, _ := jks.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = appendBlock(trusted, "CERTIFICATE", chain[0].Content)
		}
		if entry, err := jks.GetPrivateKeyEntry(alias, []byte(s.password)); err == nil && identity == nil {
			identity = appendBlock(nil, "PRIVATE KEY", entry.PrivateKey)
			for _, certificate := range entry.CertificateChain {
				identity = appendBlock(identity, "CERTIFICATE", certificate.Content)
			}
		}
	}
	return identity, trusted, nil
}
