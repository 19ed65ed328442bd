package zoocfg

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

func (r *reader) readTLS() {
	r.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	r.keyStore("secureClientPort needs it")
	const authKey = "ssl.clientAuth"
	given, known := r.text(authKey), false
	r.TLS.ClientAuth, known = map[string]tls.ClientAuthType{
		"none": tls.NoClientCert, "want": tls.VerifyClientCertIfGiven, "need": tls.RequireAndVerifyClientCert,
	}[strings.ToLower(cmp.Or(given, "need"))]
	if !known {
		r.refuse(authKey, given, "give none, want or need")
	} else if r.TLS.ClientAuth != tls.NoClientCert {
		// Without a store of its own, a certificate from any public authority would get in.
		r.TLS.ClientCAs = r.trustStore("clients' certificates are checked against it, unless ssl.clientAuth is none")
	}
	r.versions()
}

func (r *reader) versions() {
	const key = "ssl.enabledProtocols"
	given := r.text(key)
	if protocol := r.left["ssl.protocol"]; given == "" && strings.HasPrefix(protocol, "TLSv1.") {
		given = r.text("ssl.protocol")
	}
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
