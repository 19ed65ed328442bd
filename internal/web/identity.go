package web

import (
	"cmp"
	"crypto/hmac"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// anonymous is Hadoop's name for a client on another machine that gives none.
const anonymous = "dr.who"

// Credentials are what a request says about its caller. Any may be empty.
type Credentials struct {
	User, DoAs string
	Token      string // as EncodeToken gives it
}

// Credentials returns those in Hadoop's parameters.
func (q Query) Credentials() Credentials {
	return Credentials{User: q.Get("user.name"), DoAs: q.Get("doas"), Token: q.Get("delegation")}
}

// Authenticate returns who makes a request to a Server, or an *auth.DeniedError.
func Authenticate(r *http.Request, credentials Credentials) (rpc.Call, error) {
	p := r.Context().Value(peerKey{}).(*peer)
	principal, err := p.identify(r, credentials)
	return rpc.Call{Principal: principal, Local: platform.AddrPort(p.conn.LocalAddr()), Remote: platform.AddrPort(p.conn.RemoteAddr())}, err
}

func (p *peer) identify(r *http.Request, c Credentials) (auth.Principal, error) {
	if c.Token != "" { // which no page holds by accident
		return p.server.openToken(c)
	}
	if err := p.server.checkBrowser(r); err != nil {
		return auth.Principal{}, err
	}
	if c.User == "" {
		c.User = anonymous
		if uid, err := platform.SocketOwner(p.conn); err == nil {
			c.User = auth.AccountName(uid)
		}
	}
	principal, err := p.claim(c.User)
	if err == nil && c.DoAs != "" {
		return p.claim(c.DoAs) // only those who may take any name may act for another
	}
	return principal, err
}

func (s *Server) openToken(c Credentials) (auth.Principal, error) {
	token, err := DecodeToken(c.Token)
	if err != nil {
		return auth.Principal{}, err
	}
	principal, password, err := s.cfg.Gate.Token(token.Identifier)
	switch {
	case err != nil:
		return auth.Principal{}, err
	case !hmac.Equal(password, token.Password):
		return auth.Principal{}, auth.Denied("the token was not issued by this cluster")
	case cmp.Or(c.DoAs, c.User, principal.User) != principal.User:
		return auth.Principal{}, auth.Denied("the token is %s's, and gives no other name: leave out user.name and doas", principal.User)
	}
	return principal, nil
}

// checkBrowser refuses what a stranger's page could have a browser send: a
// request from another origin, or to a name that the stranger has pointed at this node.
func (s *Server) checkBrowser(r *http.Request) error {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	if site != "" && site != "same-origin" && site != "none" {
		return auth.Denied("a page of another site may not make requests of this node")
	}
	if origin != "" {
		if page, err := url.Parse(origin); err != nil || !strings.EqualFold(page.Host, r.Host) {
			return auth.Denied("a page of %.100q may not make requests of this node", origin)
		}
	}
	if host := hostOf(r.Host); !s.knownHost(host) {
		return auth.Denied("this node does not know itself as %.100q: use its IP address, or start it with --advertise and that name", host)
	}
	return nil
}

func hostOf(authority string) string {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		authority = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(authority, "[]"), "."))
}

// privateDomains are not in the public DNS.
var privateDomains = []string{".localhost", ".localdomain", ".local", ".internal", ".home.arpa"}

func (s *Server) knownHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") {
		return true
	}
	return slices.ContainsFunc(s.cfg.Hosts, func(own string) bool { return strings.EqualFold(own, host) }) ||
		slices.ContainsFunc(privateDomains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}
