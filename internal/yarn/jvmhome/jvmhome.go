// Package jvmhome finds the Java runtime and Apache's jars, for containers and for `hadoop jar` alike.
package jvmhome

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Parts maps the variable that locates each part of Hadoop to its folder under share/hadoop, in the order of the class path.
var Parts = []struct{ Variable, Folder string }{
	{"HADOOP_COMMON_HOME", "common"}, {"HADOOP_HDFS_HOME", "hdfs"}, {"HADOOP_MAPRED_HOME", "mapreduce"}, {"HADOOP_YARN_HOME", "yarn"},
}

// Java returns JAVA_HOME, or else the home of the java on the PATH, or else "".
func Java() string {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return home
	}
	java, err := exec.LookPath("java")
	if err != nil {
		return ""
	}
	if target, err := filepath.EvalSymlinks(java); err == nil && filepath.Base(filepath.Dir(target)) == "bin" && filepath.Base(target) == "java" {
		java = target
	}
	return filepath.Dir(filepath.Dir(java))
}

// Opens returns the options that Hadoop's libraries need from Java 17 on, or "" for the home of Java 8, which would refuse them.
func Opens(home string) string {
	for _, dir := range []string{"jre/lib", "lib"} {
		if _, err := os.Stat(filepath.Join(home, dir, "rt.jar")); err == nil {
			return ""
		}
	}
	return "--add-opens=java.base/java.lang=ALL-UNNAMED --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"
}

// Fetched returns where `hyrax jars` puts the jars by default. It is beside the default data directory, which holds only a node's files.
func Fetched() (string, error) {
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default directory for the jars: %w", err)
		}
		data = filepath.Join(home, ".local", "share")
	}
	return filepath.Join(data, "hyrax-jars"), nil
}

// Jars returns the directory of one part's jars.
func Jars(home, folder string) string { return filepath.Join(home, "share", "hadoop", folder) }

// Hadoop returns the value of HADOOP_HOME and of each part's variable: this process's own if the jars are there,
// which they are not in a home made by `hyrax links`, and else the fetched home. A variable with neither is left as it is.
func Hadoop() map[string]string {
	fetched, _ := Fetched()
	holding := func(folder string, homes ...string) string {
		for _, home := range homes {
			if _, err := os.Stat(Jars(home, folder)); home != "" && err == nil {
				home, _ = filepath.Abs(home)
				return home
			}
		}
		return homes[0]
	}
	home := holding(Parts[0].Folder, os.Getenv("HADOOP_HOME"), os.Getenv(Parts[0].Variable), fetched)
	variables := map[string]string{"HADOOP_HOME": home}
	for _, part := range Parts {
		variables[part.Variable] = cmp.Or(holding(part.Folder, os.Getenv(part.Variable), home), home)
	}
	return variables
}
