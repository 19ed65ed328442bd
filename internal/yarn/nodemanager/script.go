package nodemanager

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/yarn/jvmhome"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/mapshuffle"
)

const (
	prelaunchOut = "prelaunch.out"
	prelaunchErr = "prelaunch.err"
)

// inherited returns the variables that a launch context may override, or build on.
func (r *run) inherited() []string {
	variables := map[string]string{"MALLOC_ARENA_MAX": "4"} // glibc's default swells a JVM
	for _, variable := range r.container.app.Account.Environment(r.workDir) {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	delete(variables, "TMPDIR") // this path is too long for a Unix socket
	for _, name := range r.site.passedOn {
		if value, set := os.LookupEnv(name); set {
			variables[name] = value
		}
	}
	maps.Copy(variables, jvmhome.Hadoop())
	variables["JAVA_HOME"], variables["HADOOP_USER_NAME"] = jvmhome.Java(), r.grant.Submitter.User
	variables["HADOOP_CONF_DIR"], variables["YARN_CONF_DIR"] = r.dirs.conf(), r.dirs.conf()
	var list []string
	for name, value := range variables {
		if value != "" {
			list = append(list, name+"="+value)
		}
	}
	return list
}

// fixed returns the variables that only the node sets.
func (r *run) fixed() map[string]string {
	return map[string]string{
		"CONTAINER_ID": r.grant.ID.String(), "NM_HOST": r.config.Host, "NM_PORT": strconv.Itoa(r.config.Port), "NM_HTTP_PORT": strconv.Itoa(r.config.HTTPPort),
		"NM_AUX_SERVICE_" + mapshuffle.Name: base64.StdEncoding.EncodeToString(r.shuffle.Metadata()),

		"USER": r.grant.Submitter.User, "LOGNAME": r.grant.Submitter.User, "HOME": cmp.Or(r.site.home, r.workDir), "PWD": r.workDir,
		"LOCAL_DIRS": r.dirs.local(), "LOCAL_USER_DIRS": r.dirs.local(), "LOG_DIRS": r.logDir,
		"HADOOP_TOKEN_FILE_LOCATION": filepath.Join(r.workDir, tokenFile),
	}
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// script puts the launch context's values and command in double quotes and escapes nothing, as Hadoop does:
// masters count on the shell to expand them, and quote for it. It runs under the submitter's account.
func (r *run) script() []byte {
	opens := jvmhome.Opens(jvmhome.Java()) // not the launch context's, since the node opens no path that a user names
	expand := strings.NewReplacer("<LOG_DIR>", r.logDir, "<CPS>", ":", "<ADD_OPENS>", opens, "{{", "$", "}}", "").Replace
	script := fmt.Appendf(nil, "#!%s\nset -o pipefail -e\nexec >%s 2>%s\nexport JVM_PID=$$\n", shell,
		quoted(filepath.Join(r.logDir, prelaunchOut)), quoted(filepath.Join(r.logDir, prelaunchErr)))
	script = append(script, "echo 500 2>/dev/null >/proc/self/oom_score_adj || true\n"...) // a machine out of memory must kill containers before their node
	fixed := r.fixed()
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		script = fmt.Appendf(script, "export %s=%s\n", name, quoted(fixed[name]))
	}
	given := maps.Clone(r.environment)
	for name, value := range r.site.adminEnvironment {
		if given[name] != "" {
			value = given[name] + ":" + value
		}
		given[name] = value
	}
	if r.site.forcePath != "" {
		given["PATH"] = r.site.forcePath + ":" + cmp.Or(given["PATH"], "$PATH")
	}
	for name, value := range given {
		if given[name] = expand(value); fixed[name] != "" || name == "JVM_PID" {
			delete(given, name)
		}
	}
	for _, name := range byDependency(given) {
		script = fmt.Appendf(script, "export %s=\"%s\"\n", name, given[name])
	}
	return fmt.Appendf(script, "exec %s -c \"%s\"\n", shell, expand(r.command))
}

var reference = regexp.MustCompile(`\$\{?#?(\w+)`)

// byDependency returns the names so that each follows those that its value refers to, cycles aside.
func byDependency(variables map[string]string) (names []string) {
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		value, given := variables[name]
		if !given || seen[name] {
			return
		}
		seen[name] = true
		for _, match := range reference.FindAllStringSubmatch(value, -1) {
			visit(match[1])
		}
		names = append(names, name)
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		visit(name)
	}
	return names
}
