package nodemanager

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/hyrax-data/hyrax/internal/yarn/jvmhome"
)

const (
	tailSize   = 4 << 10
	maxTails   = 3
	syslogTail = 64 << 10

	// What a shell exits with if it cannot run a command, or cannot find it.
	exitCannotRun, exitNotFound = 126, 127
)

// diagnose says why a container failed, from the ends of its error logs.
func (r *run) diagnose(status int) string {
	var tails []string
	for file, content := range r.dirs.logs.files(r.grant.ID) {
		if file.Name == "syslog" {
			tails = append(tails, lastError(io.NewSectionReader(content, max(file.Size-syslogTail, 0), syslogTail))...)
		}
		if file.Size == 0 || file.Name != prelaunchErr && !strings.Contains(file.Name, "stderr") || len(tails) >= maxTails {
			continue
		}
		tail, _ := io.ReadAll(io.NewSectionReader(content, max(file.Size-tailSize, 0), tailSize))
		tails = append(tails, strings.ToValidUTF8(fmt.Sprintf("Last %d bytes of %s :\n%s\n", len(tail), file.Name, strings.TrimRight(string(tail), "\n")), "?"))
	}
	errors := strings.Join(tails, "")
	return fmt.Sprintf("Container exited with a non-zero exit code %d. %s\n%s", status, r.remedy(status, errors), errors)
}

var loggedError = regexp.MustCompile(`(?m)^\S+ \S+ (ERROR|FATAL) .*(\n\D.*){0,2}`)

// lastError finds why a JVM of MapReduce's gave up, which it writes to its syslog and not to stderr.
func lastError(syslog io.Reader) []string {
	text, _ := io.ReadAll(syslog)
	found := loggedError.FindAll(text, -1)
	if len(found) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Last error in syslog :\n%.1000s\n", strings.ToValidUTF8(strings.TrimSpace(string(found[len(found)-1])), "?"))}
}

func (r *run) remedy(status int, errors string) string {
	account, mentions := r.container.app.Account, func(text string) bool { return strings.Contains(errors, text) }
	switch {
	case (status == exitNotFound || status == exitCannotRun) && mentions("java: "):
		return fmt.Sprintf("The node %s has no Java that %s can run (JAVA_HOME is %q). Install a JDK there, and start the node with JAVA_HOME set or java on its PATH.",
			r.config.Host, account, jvmhome.Java())
	case !mentions("main class org.apache.hadoop.") && !mentions("NoClassDefFoundError: org/apache/hadoop/"):
		return ""
	case jvmhome.Hadoop()["HADOOP_HOME"] == "":
		return fmt.Sprintf("Apache's jars are missing on the node %s. Run `hyrax jars` there as the node's owner, or start the node with HADOOP_HOME set.", r.config.Host)
	}
	return fmt.Sprintf("Apache's jars in %q on the node %s are missing, or %s cannot read them. Run `hyrax jars DIR` there, with a directory that every user can read, "+
		"and start the node with HADOOP_HOME=DIR.", jvmhome.Hadoop()["HADOOP_HOME"], r.config.Host, account)
}
