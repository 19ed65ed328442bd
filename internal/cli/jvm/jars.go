package jvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hyrax-data/hyrax/internal/yarn/jvmhome"
)

const (
	// versionFile marks a share/hadoop that Fetch made, and so may replace.
	versionFile = "hyrax-jars.version"
	copyGoal    = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
	apacheGroup = "org.apache.hadoop"
	// lz4 is a codec's library that a release holds, but that Hadoop's POMs leave to their users.
	lz4 = "<dependency><groupId>at.yawk.lz4</groupId><artifactId>lz4-java</artifactId><version>1.14.1</version></dependency>"
)

// artifacts are what clients, masters and tasks need. The node manager's jar holds the tasks' settings for logging.
const artifacts = "hadoop-common hadoop-client hadoop-yarn-client hadoop-yarn-server-nodemanager hadoop-mapreduce-client-app hadoop-mapreduce-client-jobclient"

// examples is fetched too if the repository has it.
const examples = "hadoop-mapreduce-examples"

var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+[\w.-]*$`)

// pom imports Hadoop's own choice of versions, since Maven would pick libraries that do not work together.
func pom(artifacts, version string) []byte {
	text := fmt.Appendf(nil, `<project><modelVersion>4.0.0</modelVersion><groupId>hyrax</groupId><artifactId>jars</artifactId><version>1</version>
<dependencyManagement><dependencies>
<dependency><groupId>%s</groupId><artifactId>hadoop-project</artifactId><version>%s</version><type>pom</type><scope>import</scope></dependency>
</dependencies></dependencyManagement><dependencies>
%s`, apacheGroup, version, lz4)
	for artifact := range strings.FieldsSeq(artifacts) {
		text = fmt.Appendf(text, "\n<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", apacheGroup, artifact, version)
	}
	return append(text, "\n</dependencies></project>\n"...)
}

// Fetch has the user's Maven put one release's jars in home/share/hadoop, unless they are there. A failure leaves that as it was.
func Fetch(ctx context.Context, home, version string, progress io.Writer) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("%q is not a release of Hadoop: give one such as 3.4.3", version)
	}
	target := jvmhome.Jars(home, "")
	held, unmarked := os.ReadFile(filepath.Join(target, versionFile))
	if _, err := os.Lstat(target); err == nil && unmarked != nil {
		return fmt.Errorf("%s was not made by hyrax jars, so it was left untouched.\nUse it with HADOOP_HOME=%s, or give another directory", target, home)
	} else if string(held) == version {
		return nil
	}
	maven, err := exec.LookPath("mvn")
	if err != nil {
		return errors.New("fetching Apache's jars needs Maven, and mvn is not on the PATH.\nInstall it, or unpack a Hadoop release and set HADOOP_HOME")
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(target), ".hadoop-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }() // it only takes room
	fetch := func(artifacts string) ([]byte, error) {
		if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom(artifacts, version), 0o644); err != nil {
			return nil, err
		}
		cmd := exec.CommandContext(ctx, maven, "-q", "-B", copyGoal, "-DoutputDirectory=fetched", "-DincludeScope=runtime", "-Dmdep.prependGroupId=true")
		cmd.Dir = work
		return cmd.CombinedOutput()
	}
	fmt.Fprintf(progress, "Fetching the jars of Apache Hadoop %s with %s.\n", version, maven)
	output, err := fetch(artifacts + " " + examples)
	if err != nil && strings.Contains(string(output), examples) {
		if output, err = fetch(artifacts); err == nil {
			fmt.Fprintf(progress, "Maven could not get %s, so it is left out.\n", examples)
		}
	}
	if err != nil {
		return fmt.Errorf("%smvn failed: %w.\nCheck the release's number, the network, and any mirror in ~/.m2/settings.xml", output, err)
	}
	if err := layOut(filepath.Join(work, "fetched"), work, version); err != nil {
		return err
	}
	if err := os.Rename(target, filepath.Join(work, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(jvmhome.Jars(work, ""), target)
}

// layOut gives Hadoop's own jars the names and folders that they have in a release. All their libraries go in common/lib.
func layOut(fetched, home, version string) error {
	jars, err := os.ReadDir(fetched)
	libraries := filepath.Join(jvmhome.Jars(home, "common"), "lib")
	err = cmp.Or(err, os.MkdirAll(libraries, 0o755))
	for _, part := range jvmhome.Parts {
		err = cmp.Or(err, os.MkdirAll(jvmhome.Jars(home, part.Folder), 0o755))
	}
	for _, jar := range jars {
		name := strings.TrimPrefix(jar.Name(), apacheGroup+".")
		dir := libraries
		for _, part := range jvmhome.Parts {
			if strings.HasPrefix(name, "hadoop-"+part.Folder+"-") {
				dir = jvmhome.Jars(home, part.Folder)
			}
		}
		err = cmp.Or(err, os.Rename(filepath.Join(fetched, jar.Name()), filepath.Join(dir, name)), os.Chmod(filepath.Join(dir, name), 0o644))
	}
	return cmp.Or(err, os.WriteFile(filepath.Join(jvmhome.Jars(home, ""), versionFile), []byte(version), 0o644))
}
