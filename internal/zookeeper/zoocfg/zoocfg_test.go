package zoocfg

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
)

const (
	digest = "super:D/InIHSb7yEEbrWz8b9l71RjZJU="
	sample = `# A comment
tickTime = 100
initLimit=10

minSessionTimeout=-1
maxSessionTimeout: 9000
maxClientCnxns=0
dataDir=DIR/data
clientPortAddress=[::1]
znode.container.checkIntervalMs=\
   500
4lw.commands.whitelist=ruok, mntr
server.2=[::1]:2889:3889:participant;2182
server.1=localhost:2888:3888
`
	jaas = `/* two
sections */ Client { x required username="nobody"; };
Server { // of users
	org.apache.zookeeper.server.auth.DigestLoginModule required
	user_super="a;b}\"c" user_bob = "http://x";
};`
)

// read writes files, in which DIR stands for their directory, and reads zoo.cfg.
func read(t *testing.T, jvmFlags string, files map[string]string) (File, string, error) {
	dir := t.TempDir()
	for name, text := range files {
		if path := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(path), 0o755) != nil ||
			os.WriteFile(path, []byte(strings.ReplaceAll(text, "=DIR/", "="+dir+"/")), 0o600) != nil {
			t.Fatal("cannot write ", name)
		}
	}
	file, err := Read(filepath.Join(dir, Name), strings.ReplaceAll(jvmFlags, "DIR", dir))
	return file, dir, err
}

func TestReadHoweverItWasSaved(t *testing.T) {
	for _, save := range []func(string) string{strings.Clone, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n") }} {
		cfg := strings.Replace(save(sample), "\\ \r", "\\\r", 1)
		got, dir, err := read(t, "-Xmx1g -Dzookeeper.tickTime=7 -D"+jaasKey+"=DIR/jaas -Dzookeeper.DigestAuthenticationProvider.superDigest="+digest,
			map[string]string{Name: cfg, "jaas": save(jaas), "data/myid": save("2\n")})
		if err != nil {
			t.Fatal(err)
		}
		self, err := got.Identify()
		want := File{
			Settings: zookeeper.Settings{
				Tick: 100 * time.Millisecond, MaxSessionTimeout: 9 * time.Second, SweepInterval: 500 * time.Millisecond, MaxConnectionsPerHost: math.MaxInt32,
				Words: []string{"ruok", "mntr"}, SuperDigest: digest, Passwords: map[string]string{"super": `a;b}"c`, "bob": "http://x"},
			},
			Ports: map[mesh.Port]int{mesh.ZooKeeper: 2182}, Hosts: map[mesh.Port]string{mesh.ZooKeeper: "::1"}, DataDir: filepath.Join(dir, "data"),
			Servers: []Server{
				{ID: 1, Peer: mesh.Endpoint{Host: "localhost", Port: 2888}},
				{ID: 2, Peer: mesh.Endpoint{Host: "::1", Port: 2889}, Client: mesh.Endpoint{Port: 2182}},
			},
			Unneeded: []string{"initLimit"},
		}
		if diff := cmp.Diff(want, got); diff != "" || err != nil || self.ID != 2 {
			t.Errorf("this is server %d, %v; and:\n%s", self.ID, err, diff)
		}
	}
}

func TestRefusalsNameTheSetting(t *testing.T) {
	const secure = "secureClientPort=1\nssl.keyStore.location=DIR/"
	for text, want := range map[string]string{
		"tickTime=2s":                           "tickTime",
		"clientPort=70000":                      "clientPort",
		"minSessionTimeout=50000":               "above maxSessionTimeout",
		"skipACL=yes":                           "skipACL",
		"zookeeper.enforce.auth.enabled=true":   "enforce.auth.enabled",
		"authProvider.1=com.example.Ours":       "authProvider.1",
		"server.1=a:1:2:observer":               "server.1",
		"server.x=a:1:2":                        "server.x",
		"server.1=a:1:2\nserver.2=a:1:3":        "server.2",
		"secureClientPort=1":                    "ssl.keyStore.location is missing",
		secure + "old.jks":                      "its password is wrong",
		secure + "locked.pem":                   "encrypted",
		secure + "locked.pem\nssl.clientAuth=x": "ssl.clientAuth",
		secure + "locked.pem\nssl.crl=true":     "ssl.crl",
		jaasKey + "=DIR/kerberos":               "Kerberos",
		jaasKey + "=DIR/old.jks":                "must hold sections",

		"DigestAuthenticationProvider.superDigest=super:secret": "superDigest must be",
	} {
		_, _, err := read(t, "", map[string]string{
			Name: text, "old.jks": "\xfe\xed\xfe\xed", "locked.pem": "-----BEGIN ENCRYPTED PRIVATE KEY-----",
			"kerberos": "Server { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true; };",
		})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want a refusal with %q", text, err, want)
		}
	}
}

func TestKeyAndTrustStores(t *testing.T) {
	source := httptest.NewTLSServer(nil) // of a certificate
	source.Close()
	key, leaf := source.TLS.Certificates[0].PrivateKey, source.Certificate()
	text := func(content []byte, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	public := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Raw}))
	files := map[string]string{
		"key.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(text(x509.MarshalPKCS8PrivateKey(key)))})) + public,
		"trust.pem": "\ufeff" + strings.ReplaceAll(public, "\n", "\r\n"),
		"key.p12":   text(pkcs12.Modern.Encode(key, leaf, nil, "changeit")),
		"trust.p12": text(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{leaf}, "changeit")),
		"password":  "changeit\r\n",
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	files["key.pkcs12"], files["trust.pkcs12"] = files["key.p12"], files["key.p12"] // one file for both
	for _, kind := range []string{"pem", "p12", "pkcs12"} {
		files[Name] = "secureClientPort=2281\nssl.enabledProtocols=TLSv1.3\nssl.keyStore.password=changeit\nssl.trustStore.passwordPath=DIR/password\n" +
			"ssl.keyStore.location=DIR/key." + kind + "\nssl.trustStore.location=DIR/trust." + kind
		got, _, err := read(t, "", files)
		if err != nil {
			t.Fatal(err)
		}
		if c := got.TLS; !c.Certificates[0].Leaf.Equal(leaf) || !c.ClientCAs.Equal(trusted) || c.ClientAuth != tls.RequireAndVerifyClientCert || c.MinVersion != tls.VersionTLS13 {
			t.Errorf("%s gives %+v", kind, c)
		}
	}
}

func FuzzInterpret(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "ssl.") || strings.Contains(text, "java.") {
			return // those name files to read
		}
		if file, err := interpret([]byte(text), ""); err == nil && (file.Tick < 0 || file.MaxSessionTimeout != 0 && file.MinSessionTimeout > file.MaxSessionTimeout) {
			t.Errorf("accepted %+v", file)
		}
	})
}

func FuzzJAAS(f *testing.F) {
	f.Add(jaas)
	f.Fuzz(func(t *testing.T, text string) {
		options, _ := parseJAAS(text, "Server")
		passwords, _ := usersIn(options)
		for user, password := range passwords {
			if password == "" {
				t.Errorf("%q has no password", user)
			}
		}
	})
}
