package conf

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func load(t *testing.T, files map[string]string) (Settings, error) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return LoadDir(dir)
}

func TestLoadDir(t *testing.T) {
	t.Setenv("CONF_TEST_PORT", "9000")
	const core = `<?xml version="1.0"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<configuration>
  <property>
    <name> fs.default.name </name>
    <value>hdfs://${host}:${env.CONF_TEST_PORT}</value>
    <description>An older spelling.</description>
  </property>

  <property name="host" value="${env.CONF_TEST_UNSET:-here}"/>
  <property><name>dfs.replication</name><value>1</value></property>
  <property><name>unknown</name><value>${nobody}${host}</value></property>
  <property><name>empty</name><value/></property>
</configuration>`
	want := Settings{"fs.defaultFS": "hdfs://here:9000", "host": "here", "dfs.replication": "2", "unknown": "${nobody}here"}
	for name, text := range map[string]string{"plain": core, "CRLF": strings.ReplaceAll(core, "\n", "\r\n"), "byte-order mark": "\uFEFF" + core} {
		got, err := load(t, map[string]string{"core-site.xml": text, "hdfs-site.xml": string(Settings{"dfs.replication": "2"}.XML())})
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestLoadDirRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`<configuration><property>`: "core-site.xml: XML syntax error on line 1",
		`<settings/>`:               "<configuration>",
		`<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="x"/></configuration>`: "xi:include",
		`<configuration><property name="a" value="${a}${a}"/></configuration>`:                             "refers to itself",
	} {
		if _, err := load(t, map[string]string{"core-site.xml": text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTypedValues(t *testing.T) {
	s := Settings{"dfs.blocksize": " 64M ", "flag": "TRUE", "list": "a, b,,", "word": "many", "huge": "9e"}
	if size, err := s.Bytes("dfs.block.size", 0); size != 64<<20 || err != nil {
		t.Errorf("Bytes = %d, %v", size, err)
	}
	if flag, err := s.Bool("flag", false); !flag || err != nil {
		t.Errorf("Bool = %v, %v", flag, err)
	}
	if n, err := s.Int("absent", 7); n != 7 || err != nil {
		t.Errorf("Int = %d, %v", n, err)
	}
	if list := s.List("list"); !slices.Equal(list, []string{"a", "b"}) {
		t.Errorf("List = %q", list)
	}
	if _, err := s.Int("word", 0); err == nil || err.Error() != `the setting word is "many": give a whole number` {
		t.Errorf("Int gave %v", err)
	}
	if size, err := s.Bytes("huge", 0); err == nil {
		t.Errorf("an overflow gave %d", size)
	}
}

func TestParseGeneric(t *testing.T) {
	file := filepath.Join(t.TempDir(), "job.xml")
	if err := os.WriteFile(file, Settings{"a": "file", "b": "<&>"}.XML(), 0o600); err != nil {
		t.Fatal(err)
	}
	got, rest, err := ParseGeneric([]string{"-D", "a=x=y", "-conf", file, "-Dmapred.reduce.tasks=2", "-fs", "hdfs://h", "-files", "p,q", "in", "-Dlate=1"})
	want := Settings{"a": "x=y", "b": "<&>", "mapreduce.job.reduces": "2", "fs.defaultFS": "hdfs://h"}
	if err != nil || !maps.Equal(got.Settings, want) || !slices.Equal(got.Files, []string{"p", "q"}) || !slices.Equal(rest, []string{"in", "-Dlate=1"}) {
		t.Errorf("got %v, %q, %v", got, rest, err)
	}
	for args, want := range map[string]string{"-D": "needs a value", "-D a": "name=value", "-libjars x.jar": "-libjars is not supported"} {
		if _, _, err := ParseGeneric(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func FuzzSiteFile(f *testing.F) {
	f.Add(`<configuration><property><name>a</name><value>${b}${</value></property><property name="b" value="}"/></configuration>`)
	f.Fuzz(func(t *testing.T, text string) {
		s, again := Settings{}, Settings{}
		if s.decode([]byte(text)) != nil {
			return
		}
		if err := again.decode(s.XML()); err != nil || !maps.Equal(s, again) {
			t.Fatalf("%q came back as %q, %v", s, again, err)
		}
		_ = s.expand() // it must end, with any outcome
	})
}
