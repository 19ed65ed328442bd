// Package jvm fetches Apache's client jars, and runs Java programs with them as Hadoop's scripts do.
package jvm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/yarn/jvmhome"
)

// RunJar is the class that runs a jar, which is its first argument.
const RunJar = "org.apache.hadoop.util.RunJar"

// logSettings show a job's progress and counters, in the layout that programs such as mrjob parse.
const logSettings = `log4j.rootLogger=${hadoop.root.logger}
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
`

// Script is one run of the hadoop, hdfs, yarn or mapred command. It reads this process's environment.
type Script struct {
	Name     string
	ConfDir  string // may be empty
	LogLevel string // may be empty
}

// Source takes into this process's environment what hadoop-env.sh, and the command's own such file, set.
func (s Script) Source(ctx context.Context) error {
	for _, name := range slices.Compact([]string{"hadoop", s.Name}) {
		file := filepath.Join(s.ConfDir, name+"-env.sh")
		if _, err := os.Stat(file); err != nil || s.ConfDir == "" {
			continue
		}
		cmd := exec.CommandContext(ctx, "bash", "-c", `set -a; . "$0" >&2; for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done`, file)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("cannot run %s: %w", file, err)
		}
		for variable := range bytes.SplitSeq(output, []byte{0}) {
			if name, value, found := strings.Cut(string(variable), "="); found {
				if err := os.Setenv(name, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// ClassPath returns the settings, Apache's jars and HADOOP_CLASSPATH. An entry may end in *.
func (s Script) ClassPath() ([]string, error) {
	var entries []string
	homes := jvmhome.Hadoop()
	for _, part := range jvmhome.Parts {
		dir := jvmhome.Jars(homes[part.Variable], part.Folder)
		for _, dir := range []string{filepath.Join(dir, "lib"), dir} {
			if _, err := os.Stat(dir); err == nil && homes[part.Variable] != "" {
				entries = append(entries, filepath.Join(dir, "*"))
			}
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("this needs Apache's jars.\nFetch them with `hyrax jars`, or set HADOOP_HOME to an unpacked Hadoop release")
	}
	if s.ConfDir != "" {
		entries = slices.Insert(entries, 0, s.ConfDir)
	}
	own := slices.DeleteFunc(filepath.SplitList(os.Getenv("HADOOP_CLASSPATH")), func(entry string) bool { return entry == "" })
	switch {
	case os.Getenv("HADOOP_USE_CLIENT_CLASSLOADER") != "": // RunJar reads HADOOP_CLASSPATH itself
		return entries, nil
	case os.Getenv("HADOOP_USER_CLASSPATH_FIRST") != "":
		return append(own, entries...), nil
	}
	return append(entries, own...), nil
}

// Expand replaces each entry that ends in * with the jars that Java would take from its directory.
func Expand(entries []string) (expanded []string) {
	for _, entry := range entries {
		if filepath.Base(entry) != "*" {
			expanded = append(expanded, entry)
			continue
		}
		files, _ := os.ReadDir(filepath.Dir(entry))
		for _, file := range files {
			if strings.EqualFold(filepath.Ext(file.Name()), ".jar") {
				expanded = append(expanded, filepath.Join(filepath.Dir(entry), file.Name()))
			}
		}
	}
	return expanded
}

// Join returns entries as one class path.
func Join(entries []string) string { return strings.Join(entries, string(filepath.ListSeparator)) }

// Run replaces this process with a JVM that runs a class. It returns only if it cannot.
func (s Script) Run(class string, args []string) error {
	entries, err := s.ClassPath()
	if err != nil {
		return err
	}
	home := jvmhome.Java()
	java, err := exec.LookPath(filepath.Join(home, "bin", "java"))
	if home == "" || err != nil {
		return fmt.Errorf("this needs Java, and there is none in JAVA_HOME (%q) or, with that unset, on the PATH.\nInstall a JDK, or correct JAVA_HOME", os.Getenv("JAVA_HOME"))
	}
	variables := jvmhome.Hadoop()
	variables["JAVA_HOME"], variables["CLASSPATH"], variables["HADOOP_CONF_DIR"] = home, Join(entries), s.ConfDir
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	options := append(strings.Fields(jvmhome.Opens(home)), s.options(variables["HADOOP_HOME"])...)
	return platform.ReplaceProcess(java, slices.Concat([]string{java}, options, []string{class}, args), os.Environ())
}

// options puts the user's last, where they overrule the others.
func (s Script) options(hadoop string) []string {
	logger := cmp.Or(os.Getenv("HADOOP_ROOT_LOGGER"), cmp.Or(s.LogLevel, os.Getenv("HADOOP_LOGLEVEL"), "INFO")+",console")
	options := []string{"-Dhadoop.home.dir=" + hadoop, "-Dhadoop.root.logger=" + logger}
	if file, ok := s.ownLogSettings(); ok {
		options = append(options, "-Dlog4j.configuration="+(&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(file)}).String())
	}
	libraries := filepath.SplitList(os.Getenv("JAVA_LIBRARY_PATH"))
	if _, err := os.Stat(filepath.Join(hadoop, "lib", "native")); err == nil {
		libraries = append(libraries, filepath.Join(hadoop, "lib", "native"))
	}
	if len(libraries) > 0 {
		options = append(options, "-Djava.library.path="+Join(libraries))
	}
	for _, heap := range [][2]string{{"-Xmx", cmp.Or(os.Getenv("HADOOP_HEAPSIZE_MAX"), os.Getenv("HADOOP_HEAPSIZE"))}, {"-Xms", os.Getenv("HADOOP_HEAPSIZE_MIN")}} {
		if _, err := strconv.Atoi(heap[1]); err == nil {
			heap[1] += "m"
		}
		if heap[1] != "" {
			options = append(options, heap[0]+heap[1])
		}
	}
	names := []string{"HADOOP_OPTS", "HADOOP_CLIENT_OPTS"}
	if s.Name == "yarn" {
		names = append(names, "YARN_OPTS", "YARN_CLIENT_OPTS")
	}
	for _, name := range names {
		options = append(options, strings.Fields(os.Getenv(name))...)
	}
	return options
}

// ownLogSettings returns a file of logSettings, unless the user has written one. That of `hyrax env` shows only warnings.
func (s Script) ownLogSettings() (file string, ok bool) {
	if theirs, err := os.ReadFile(filepath.Join(s.ConfDir, locate.LogSettingsFile)); s.ConfDir != "" && err == nil && string(theirs) != locate.LogSettings {
		return "", false
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", false
	}
	file = filepath.Join(cache, "hyrax", locate.LogSettingsFile)
	if held, _ := os.ReadFile(file); string(held) == logSettings {
		return file, true
	}
	return file, os.MkdirAll(filepath.Dir(file), 0o755) == nil && os.WriteFile(file, []byte(logSettings), 0o644) == nil
}
