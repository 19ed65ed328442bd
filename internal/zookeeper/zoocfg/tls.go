package zoocfg

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/hyrax-data/hyrax/internal/conf"
)

func (r *reader) readTLS() {
	r.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	r.store("ssl.keyStore", "secureClientPort needs it", func(content []byte, isPEM bool, password string) error {
		certificate, err := decodeKeyStore(content, isPEM, password)
		r.TLS.Certificates = []tls.Certificate{certificate}
		return err
	})
	const authKey = "ssl.clientAuth"
	given, known := r.text(authKey), false
	r.TLS.ClientAuth, known = map[string]tls.ClientAuthType{
		"none": tls.NoClientCert, "want": tls.VerifyClientCertIfGiven, "need": tls.RequireAndVerifyClientCert,
	}[strings.ToLower(cmp.Or(given, "need"))]
	if !known {
		r.refuse(authKey, given, "give none, want or need")
	} else if r.TLS.ClientAuth != tls.NoClientCert {
		// Without a store of its own, a certificate from any public authority would get in.
		r.store("ssl.trustStore", "clients' certificates are checked against it, unless ssl.clientAuth is none", func(content []byte, isPEM bool, password string) (err error) {
			r.TLS.ClientCAs, err = decodeTrustStore(content, isPEM, password)
			return err
		})
	}
	r.versions()
}

func (r *reader) versions() {
	const key = "ssl.enabledProtocols"
	given := r.text(key)
	if given == "" {
		return
	}
	names := conf.SplitList(given)
	if !slices.Contains(names, "TLSv1.2") {
		r.TLS.MinVersion = tls.VersionTLS13
	}
	if !slices.Contains(names, "TLSv1.3") {
		r.TLS.MaxVersion = tls.VersionTLS12
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return name != "TLSv1.2" && name != "TLSv1.3" }) {
		r.refuse(key, given, "give TLSv1.2, TLSv1.3 or both")
	}
}

// store reads the keys under a prefix. Without a type, the file's extension gives it.
func (r *reader) store(prefix, why string, decode func(content []byte, isPEM bool, password string) error) {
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
	if kind == "PEM" {
		read = conf.ReadText
	}
	content, err := read(path)
	switch {
	case err != nil:
	// Since Java 9, keytool writes PKCS12 whatever the file is called.
	case kind == "JKS" && bytes.HasPrefix(content, []byte{0xfe, 0xed, 0xfe, 0xed}), !slices.Contains([]string{"PEM", "PKCS12", "P12", "JKS"}, kind):
		err = fmt.Errorf("its type is %.16q, and Hyrax reads PEM and PKCS12. Set %s.type, or convert it with keytool -importkeystore -deststoretype PKCS12", kind, prefix)
	default:
		err = decode(content, kind == "PEM", password)
	}
	if err != nil {
		r.refuse(prefix+".location", path, err.Error())
	}
}

func decodeKeyStore(content []byte, isPEM bool, password string) (certificate tls.Certificate, err error) {
	if isPEM && bytes.Contains(content, []byte("ENCRYPTED")) {
		return certificate, errors.New("its key is encrypted. Decrypt it with openssl pkey, or use PKCS12")
	} else if isPEM {
		return tls.X509KeyPair(content, content)
	}
	key, leaf, authorities, err := pkcs12.DecodeChain(content, password)
	if err != nil {
		return certificate, err
	}
	certificate = tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
	for _, authority := range authorities {
		certificate.Certificate = append(certificate.Certificate, authority.Raw)
	}
	return certificate, nil
}

func decodeTrustStore(content []byte, isPEM bool, password string) (pool *x509.CertPool, err error) {
	pool = x509.NewCertPool()
	if isPEM {
		pool.AppendCertsFromPEM(content)
	} else {
		var authorities []*x509.Certificate
		authorities, err = pkcs12.DecodeTrustStore(content, password)
		for _, authority := range authorities {
			pool.AddCert(authority)
		}
	}
	if err == nil && pool.Equal(x509.NewCertPool()) {
		err = errors.New("it holds no certificate. Add those of the authorities that sign clients'")
	}
	return pool, err
}
