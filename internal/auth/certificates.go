package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"time"
)

// Pin identifies a cluster's certificate authority to a machine that has not joined yet.
type Pin [sha256.Size]byte

// String returns the cluster's id, as people see it.
func (p Pin) String() string { return hex.EncodeToString(p[:8]) }

// NodeTLS is one node's side of the mutual TLS between nodes.
type NodeTLS struct {
	certificate tls.Certificate
	roots       *x509.CertPool
	pin         Pin
}

// NodeTLS issues a certificate for the named node. The authority's key derives from the cluster's
// secret, and the node's own key lives only in memory, so there is no key file to keep.
func (k *Keys) NodeTLS(name string) (*NodeTLS, error) {
	authorityKey := ed25519.NewKeyFromSeed(k.Derive("node authority"))
	template := timelessCertificate("Hyrax cluster")
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	authority, err := issue(template, template, authorityKey, authorityKey)
	if err != nil {
		return nil, err
	}
	_, nodeKey, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template = timelessCertificate(name)
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	template.DNSNames = []string{name}
	leaf, err := issue(template, authority, nodeKey, authorityKey)
	if err != nil {
		return nil, err
	}
	return &NodeTLS{
		certificate: tls.Certificate{Certificate: [][]byte{leaf.Raw, authority.Raw}, PrivateKey: nodeKey, Leaf: leaf},
		roots:       poolOf(authority),
		pin:         sha256.Sum256(authority.RawSubjectPublicKeyInfo),
	}, nil
}

// timelessCertificate is valid at any date, so that a wrong clock cannot split a cluster.
func timelessCertificate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
	}
}

func issue(template, parent *x509.Certificate, key, parentKey ed25519.PrivateKey) (*x509.Certificate, error) {
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(raw)
}

func poolOf(authority *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(authority)
	return pool
}

// Pin returns the pin of the cluster's authority.
func (n *NodeTLS) Pin() Pin { return n.pin }

// Server verifies a client's certificate if there is one. A client without one is a
// machine that wants to join: PeerName tells the two apart.
func (n *NodeTLS) Server() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{n.certificate},
		ClientCAs:              n.roots,
		ClientAuth:             tls.VerifyClientCertIfGiven,
		SessionTicketsDisabled: true,
	}
}

// Client accepts only the named node of this cluster.
func (n *NodeTLS) Client(name string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{n.certificate}, RootCAs: n.roots, ServerName: name}
}

// PeerName returns the node that the other end of a connection proved to be.
func PeerName(state tls.ConnectionState) (name string, proved bool) {
	if len(state.VerifiedChains) == 0 {
		return "", false
	}
	return state.VerifiedChains[0][0].Subject.CommonName, true
}

// Client accepts any node of the pinned cluster, and proves nothing itself.
func (p Pin) Client() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection does the check, against the pin
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			if len(chain) != 2 || sha256.Sum256(chain[1].RawSubjectPublicKeyInfo) != p {
				return errors.New("the node belongs to another cluster than the token does")
			}
			_, err := chain[0].Verify(x509.VerifyOptions{Roots: poolOf(chain[1])})
			return err
		},
	}
}
