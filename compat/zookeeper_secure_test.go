//go:build compat

package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// Apache's shell and ours take the same files, with keys from Java's keytool.
func TestZooKeeperSASLAndTLS(t *testing.T) {
	dir := t.TempDir()
	keytool := func(args string) {
		cmd := exec.Command("keytool", strings.Fields(args+" -storepass changeit -noprompt -alias key")...)
		cmd.Dir = dir
		run(t, cmd)
	}
	keytool("-genkeypair -keystore key.jks -storetype JKS -keypass changeit -keyalg EC -dname O=Example,CN=localhost,DC=com -ext SAN=ip:127.0.0.1")
	keytool("-exportcert -keystore key.jks -rfc -file trust.pem")
	keytool("-importcert -keystore trust.jks -storetype JKS -file trust.pem")
	const (
		module   = " { org.apache.zookeeper.server.auth.DigestLoginModule required "
		ownKey   = "zookeeper.ssl.keyStore.location=DIR/key.jks\nzookeeper.ssl.keyStore.password=changeit\n"
		trust    = "zookeeper.ssl.trustStore.location=DIR/trust.jks\nzookeeper.ssl.trustStore.password=changeit\n"
		secure   = "zookeeper.client.secure=true\nzookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty\n"
		jaasFlag = "-Djava.security.auth.login.config="
	)
	for name, text := range map[string]string{
		"zoo.cfg":   "clientPort=2181\nsecureClientPort=2281\nsecureClientPortAddress=0.0.0.0\njava.security.auth.login.config=DIR/jaas\n" + ownKey + trust,
		"jaas":      "Server" + module + `user_bob="pass word"; };` + "\nClient" + module + `username="bob" password="pass word"; };`,
		"wrong":     "Client" + module + `username="bob" password="guess"; };`,
		"alice":     secure + ownKey + trust,
		"anywhere":  secure + ownKey + trust + "zookeeper.ssl.hostnameVerification=false",
		"untrusted": secure + ownKey + "zookeeper.ssl.hostnameVerification=false",
		"keyless":   secure + trust,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	startHyrax(t, "--only", "zookeeper", "--conf", dir)
	apache, hyrax := []string{harness.Peer("zookeeper/run"), "org.apache.zookeeper.ZooKeeperMain"}, []string{harness.Binary(), "zk"}
	shell := func(program []string, jaas, args string) *exec.Cmd {
		cmd := exec.Command(program[0], append(program[1:], strings.Fields(args)...)...)
		if cmd.Dir = dir; jaas != "" {
			cmd.Env = harness.Environment("JVMFLAGS=-Dzookeeper.fips-mode=false " + jaasFlag + jaas)
		}
		return cmd
	}
	const plain, tls = "-server 127.0.0.1:2181 ", "-server 127.0.0.1:2281 -client-configuration "
	run(t, shell(apache, "jaas", plain+"create /bob data auth::cdrwa"))
	run(t, shell(apache, "", tls+"alice create /alice data auth::cdrwa"))
	for want, cmd := range map[string]*exec.Cmd{
		"'sasl,'bob\n": shell(hyrax, "jaas", plain+"getAcl /bob"),
		"'x509,'O=Example%2CCN=localhost%2CDC=com\n": shell(hyrax, "", "-server localhost:2281 -client-configuration alice getAcl /alice"),
		"\ndata\n": shell(hyrax, "", "-server 127.0.0.2:2281 -client-configuration anywhere get /alice"),
	} {
		if got := run(t, cmd); !strings.Contains(got, want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
	refusedWith(t, shell(apache, "jaas", plain+"get /alice"), "Insufficient permission")
	refusedWith(t, shell(hyrax, "", tls+"alice get /bob"), "Insufficient permission")
	refusedWith(t, shell(hyrax, "wrong", plain+"get /bob"), "authentication failed")
	refusedWith(t, shell(hyrax, "", tls+"untrusted ls /"), "unknown authority")
	refusedWith(t, shell(hyrax, "", tls+"keyless ls /"), "ConnectionLoss")
	refusedWith(t, shell(hyrax, "", "-server 127.0.0.2:2281 -client-configuration alice ls /"), "not 127.0.0.2")
}
