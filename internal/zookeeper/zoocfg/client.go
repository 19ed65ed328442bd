package zoocfg

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// Client is what the settings of Apache's client say about reaching a server.
type Client struct {
	TLS            func(host string) *tls.Config // nil for none
	User, Password string                        // for SASL
}

// ReadClient reads a client's properties file, unless path is empty, and the -D options among its JVM flags.
func ReadClient(path, jvmFlags string) (c Client, err error) {
	var text []byte
	if path != "" {
		if text, err = conf.ReadText(path); err != nil {
			return c, err
		}
	}
	r, err := newReader(text, jvmFlags)
	if err != nil {
		return c, err
	}
	if section := r.text("sasl.clientconfig"); r.truth("sasl.client", true) {
		r.jaas(cmp.Or(section, "Client"), section == "", func(options map[string]string) error {
			if c.User, c.Password = options["username"], options["password"]; c.User == "" {
				return errors.New(`it names no user. Add username="NAME" password="PASSWORD", or leave the setting out`)
			}
			return checkPassword(c.User, c.Password)
		})
	}
	if r.truth("client.secure", false) {
		c.TLS = r.readClientTLS()
	}
	return c, errors.Join(r.problems...)
}

func (r *reader) truth(key string, otherwise bool) bool {
	given := r.text(key)
	if given == "" {
		return otherwise
	}
	if !strings.EqualFold(given, "true") && !strings.EqualFold(given, "false") {
		r.refuse(key, given, "give true or false")
	}
	return strings.EqualFold(given, "true")
}

func (r *reader) readClientTLS() func(host string) *tls.Config {
	r.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if r.left["ssl.keyStore.location"] != "" {
		r.keyStore("")
	}
	if r.left["ssl.trustStore.location"] != "" {
		r.TLS.RootCAs = r.trustStore("")
	}
	r.versions()
	checkName := r.truth("ssl.hostnameVerification", true)
	for _, key := range slices.Sorted(maps.Keys(r.left)) {
		if strings.HasPrefix(key, "ssl.") {
			r.judge(key, r.left[key])
		}
	}
	return func(host string) *tls.Config {
		config := r.TLS.Clone()
		config.ServerName, config.InsecureSkipVerify = host, true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := verifyChain(state, config.RootCAs); err != nil || !checkName {
				return err
			}
			return verifyName(state.PeerCertificates[0], host)
		}
		return config
	}
}

// verifyName takes the common name of a certificate that lists no host name, as Java does.
func verifyName(certificate *x509.Certificate, host string) error {
	if len(certificate.DNSNames) == 0 && strings.EqualFold(certificate.Subject.CommonName, host) {
		return nil
	}
	if err := certificate.VerifyHostname(host); err != nil {
		return fmt.Errorf("%w; name the server as its certificate does, or set zookeeper.ssl.hostnameVerification=false", err)
	}
	return nil
}

func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
