package zoocfg

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// Client is what the settings of Apache's client say about reaching a server.
type Client struct {
	TLS            *tls.Config // nil for none
	User, Password string      // for SASL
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
	if r.truth("sasl.client", true) {
		r.jaas(cmp.Or(r.text("sasl.clientconfig"), "Client"), func(options map[string]string) error {
			if c.User, c.Password = options["username"], options["password"]; c.User == "" {
				return errors.New(`it names no user. Add username="NAME" password="PASSWORD", or leave the setting out`)
			}
			return checkPassword(c.User, c.Password)
		})
	}
	if r.truth("client.secure", false) {
		r.readClientTLS()
	}
	c.TLS = r.TLS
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

func (r *reader) readClientTLS() {
	r.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if r.left["ssl.keyStore.location"] != "" {
		r.keyStore("")
	}
	if r.left["ssl.trustStore.location"] != "" {
		r.TLS.RootCAs = r.trustStore("")
	}
	if r.versions(); !r.truth("ssl.hostnameVerification", true) {
		r.TLS.InsecureSkipVerify, r.TLS.VerifyConnection = true, r.verifyChain
	}
	for _, key := range slices.Sorted(maps.Keys(r.left)) {
		if strings.HasPrefix(key, "ssl.") {
			r.judge(key, r.left[key])
		}
	}
}

// verifyChain checks all of a server's certificate but its name.
func (r *reader) verifyChain(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: r.TLS.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
