package zoocfg

import (
	"regexp"
	"strings"
)

// A rule refuses the keys that change results, durability or access, unless the value is what Hyrax does anyway.
type rule struct{ keys, harmless, remedy string }

var rules = []rule{
	{`skipACL`, `no|false`, "ACLs always apply. Use DigestAuthenticationProvider.superDigest for a user who passes them"},
	{`sessionRequireClientSASLAuth|enforce\.auth\.enabled|requireClientAuthScheme`, `false`,
		"users of the node's machine and --trust networks always get in. Leave it out and use ACLs, or have only a secureClientPort"},
	{`allowSaslFailedClients|maintain_connection_despite_sasl_failure`, `false|no`, "a client that fails SASL is always disconnected, so leave it out"},
	{`authProvider\..*`, `org\.apache\.zookeeper\.server\.auth\.(SASL|X509|Digest|IP)AuthenticationProvider`, "Java classes cannot run in a node, so leave it out"},
	{`superUser(\..*)?|X509AuthenticationProvider\.superUser|SASLAuthenticationProvider\.superPassword`, `super`,
		"only the SASL user super and DigestAuthenticationProvider.superDigest pass every ACL. Use one of those"},
	{`DigestAuthenticationProvider\.enabled|extendedTypesEnabled|enforceQuota|leaderServes`, `true|yes`, "that cannot be turned off, so leave it out"},
	{`DigestAuthenticationProvider\.digestAlg`, `SHA-?1`, "digest identities use SHA-1, so leave it out"},
	{`emulate353TTLNodes|(client\.)?portUnification|readonlymode\.enabled|audit\.enable|ssl\.(crl|ocsp|clientHostnameVerification)|client\.certReload`, `false`,
		"that is not supported, so leave it out"},
	{`reconfigEnabled|dynamicConfigFile`, `false`, "members change with `hyrax token` and `hyrax admin remove`. Leave it out, and keep any server.N lines in this file"},
	{`peerType|group\..*|weight\..*|oraclePath`, `participant`, "Hyrax chooses which nodes vote, so leave it out. See --voters and --rack"},
	{`jute\.maxbuffer`, `1048575|0xfffff`, "a packet is at most 1 MiB less a byte, so leave it out"},
	{`maxCnxns`, `0`, "the limit on all connections follows that on open files. Leave it out, or use maxClientCnxns"},
	{`znode\.container\.maxNeverUsedIntervalMs`, `0`, "a container that never had a child stays, so leave it out"},
	{`ssl\.protocol`, `TLS(v1\.[23])?`, "TLS 1.2 and 1.3 are served. Choose with ssl.enabledProtocols"},
	{`ssl\.(ciphersuites|context\.supplier\.class|authProvider)`, `x509`, "that is not supported, so leave it out"},
}

// judge takes a key that nothing has used.
func (r *reader) judge(key, value string) {
	matches := func(pattern, text string) bool { return regexp.MustCompile(`^(?i:` + pattern + `)$`).MatchString(text) }
	for _, rule := range rules {
		if value != "" && matches(rule.keys, key) && !matches(rule.harmless, value) {
			if strings.HasSuffix(key, "Password") {
				value = "..."
			}
			r.refuse(key, value, rule.remedy)
			return
		}
	}
	r.Unneeded = append(r.Unneeded, key)
}
