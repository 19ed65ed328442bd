//go:build linux

package nodemanager_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/cgroup"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

func with(site conf.Settings, more ...string) conf.Settings {
	site = maps.Clone(site)
	for i := 0; i < len(more); i += 2 {
		site["yarn.nodemanager."+more[i]] = more[i+1]
	}
	return site
}

func variables(pairs ...string) (list []*yarnpb.StringStringMapProto) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, &yarnpb.StringStringMapProto{Key: &pairs[i], Value: &pairs[i+1]})
	}
	return list
}

func TestEnvironment(t *testing.T) {
	t.Setenv("NODE_SECRET", "leaked")
	t.Setenv("PASSED", "on")
	f := startIn(t, filepath.Join(t.TempDir(), "a space"), with(localLogs, "env-whitelist", "PASSED", "admin-env", "LIST=admin"))
	for i, submitter := range []auth.Principal{user("o'$(hara)", "3000011"), {User: "owner", Proof: auth.Owner, Account: auth.AccountName(uint32(os.Geteuid()))}} {
		grant := f.grant(submitter, int32(i))
		launchContext := script(`echo $A $USER $CONTAINER_ID $NM_HOST:$NM_PORT $PASSED$NODE_SECRET $LIST $(cat $HADOOP_CONF_DIR/core-site.xml)
			test $JVM_PID = $$ -a -w $LOCAL_DIRS -a -w tmp -a $L = $LOG_DIRS -a $W = $(pwd) && id -u`)
		launchContext.Environment = variables("A", "{{B}}<CPS>${Z}", "B", "b$Z", "Z", "z", "USER", "root", "L", "<LOG_DIR>", "W", "{{PWD}}", "LIST", "mine")
		uid := strconv.Itoa(os.Geteuid())
		if submitter.Proof == auth.Local {
			uid = submitter.Account
		}
		equal(t, f.run(grant, launchContext), fmt.Sprintf("bz:z %s %s %s on mine:admin settings\n%s", submitter.User, grant.ID, nodeName, uid))
	}
}

func TestTokenFileKeepsWhatTheMasterGave(t *testing.T) {
	f := start(t, localLogs)
	const theirs, secrets = "\x08JobToken\x01i\x01p\x01k\x01s", "\x01\x04name\x06secret"
	grant, launchContext := f.grant(alice, 1), script(`base64 -w0 $HADOOP_TOKEN_FILE_LOCATION`)
	launchContext.Tokens = []byte("HDTS\x00\x01" + theirs + secrets)
	must(t, f.Launch(grant, launchContext, auth.Token{Kind: "AMRM"}))
	f.await(grant.ID)
	file, _ := base64.StdEncoding.DecodeString(f.stdout(grant))
	equal(t, string(file), "HDTS\x00\x03"+theirs+"\x05alice\x00\x00\x04ours\x05alice"+"\x04AMRM\x00\x00\x04AMRM\x00"+secrets)
}

func TestFailuresAreExplained(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	t.Setenv("JAVA_HOME", "/no/jdk")
	f := start(t, localLogs)
	type change = func(*yarnpb.ContainerLaunchContextProto)
	type launchContext = yarnpb.ContainerLaunchContextProto
	for want, given := range map[string]any{
		"exit code 3.|\n4999\n5000\n":          `seq 5000 >&2; exit 3`,
		"syslog :\n2 3 FATAL last\ncause\n":    `printf '1 2 ERROR first\n2 3 FATAL last\ncause\n3 4 INFO bye\n' >$LOG_DIRS/syslog; false`,
		"exit code 137.":                       `kill -9 $$`,
		"exit code 127.|/no/jdk|Install a JDK": `$JAVA_HOME/bin/java`,
		"hyrax jars":                           `echo Error: Could not find or load main class org.apache.hadoop.mapreduce.v2.app.MRAppMaster >&2; false`,
		"exit code 1.":                         `cd $LOG_DIRS; rm stderr; mkfifo stderr; false`,
		"prelaunch.err|unexpected EOF":         func(c *launchContext) { c.Environment = variables("A", `"`) },
		"no command":                           func(c *launchContext) { c.Command = nil },
		`"a.b" cannot name`:                    func(c *launchContext) { c.Environment = variables("a.b", "") },
		"YARN_CONTAINER_RUNTIME_TYPE=docker":   func(c *launchContext) { c.Environment = variables("YARN_CONTAINER_RUNTIME_TYPE", "docker") },
		"not a token file":                     func(c *launchContext) { c.Tokens = []byte("HDTS\x00\x05") },
		"spark_shuffle|shuffleTracking":        func(c *launchContext) { c.ServiceData = []*yarnpb.StringBytesMapProto{{Key: new("spark_shuffle")}} },
		"not a job token":                      func(c *launchContext) { c.ServiceData = []*yarnpb.StringBytesMapProto{{Key: new("mapreduce_shuffle")}} },
	} {
		text, _ := given.(string)
		c := script(text)
		if change, is := given.(change); is {
			change(c)
		}
		contains(t, f.refusal(f.grant(alice, 1), c), strings.Split(want, "|")...)
	}
}

// strays prints the pids of children that leave the session, lose their parent, drop their environment and ignore SIGTERM.
const strays = `trap '' TERM; setsid sleep 600 & a=$!; b=$(setsid env -i sleep 600 >/dev/null & echo $!); trap - TERM; echo $a $b $$`

func alive(pids string) (count int) {
	table, _ := platform.ListProcesses()
	for _, p := range table {
		count += strings.Count(" "+strings.TrimSpace(pids)+" ", fmt.Sprintf(" %d ", p.PID))
	}
	return count
}

func TestNoProcessOutlivesItsContainer(t *testing.T) {
	f := start(t, localLogs)
	equal(t, alive(f.run(f.grant(alice, 1), script(strays))), 0)
	for status, end := range map[int]func(yarnpb.ContainerID){
		yarnpb.ExitPreempted:   func(id yarnpb.ContainerID) { f.Stop(id, yarnpb.ExitPreempted, "why") },
		yarnpb.ExitAppFinished: func(id yarnpb.ContainerID) { f.FinishApp(id.Attempt.App) },
		yarnpb.ExitAborted:     func(yarnpb.ContainerID) { f.Close(); f.open() },
	} {
		grant := f.grant(alice, int32(-status))
		pids := f.begin(grant, script(strays+"; wait"))
		equal(t, alive(pids), 3)
		end(grant.ID)
		equal(t, f.await(grant.ID).ExitStatus, status)
		equal(t, alive(pids), 0)
	}
}

func TestStopGivesAGrace(t *testing.T) {
	f := start(t, with(localLogs, "sleep-delay-before-sigkill.ms", "60000"))
	grant := f.grant(alice, 1)
	f.begin(grant, script(`(trap 'sleep 0.1; echo tidied; exit' TERM; echo ready; while true; do sleep 0.01; done) & wait`))
	f.Stop(grant.ID, yarnpb.ExitKilledByManager, "why")
	equal(t, f.await(grant.ID).Diagnostics, "why")
	equal(t, f.stdout(grant), "ready\ntidied\n")
}

func TestNoProcessOutlivesAKilledNode(t *testing.T) {
	const dirVariable = "TEST_NODE_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		f := startIn(t, dir, localLogs)
		fmt.Print(f.begin(f.grant(alice, 1), script(strays+"; wait")))
		fmt.Print(f.begin(f.grant(alice, 1), script(`setsid sleep 600 & echo $PPID $!; wait`)))
		time.Sleep(patience)
		return
	}
	dir := t.TempDir()
	node := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	node.Env = append(os.Environ(), dirVariable+"="+dir)
	output, err := node.StdoutPipe()
	must(t, err)
	must(t, node.Start())
	lines := bufio.NewReader(output)
	first, _ := lines.ReadString('\n')
	var keeper, orphan int
	_, err = fmt.Fscan(lines, &keeper, &orphan)
	must(t, err)
	// The second container loses its keeper along with the node.
	must(t, syscall.Kill(keeper, syscall.SIGSTOP))
	must(t, node.Process.Kill())
	_ = node.Wait()
	must(t, syscall.Kill(keeper, syscall.SIGKILL))
	(&fixture{t: t}).until("the first keeper to end its tree", func() bool { return alive(first) == 0 })
	equal(t, alive(strconv.Itoa(orphan)), 1)
	startIn(t, dir, localLogs)
	equal(t, alive(strconv.Itoa(orphan)), 0)
}

func TestOnlyResidentMemoryIsLimited(t *testing.T) {
	f := start(t, with(localLogs, "container-monitor.interval-ms", "10"))
	const hold = `hold() { dd if=/dev/zero bs=$1 count=1 | sleep $2; }; `
	run := func(text string) nodemanager.Status {
		grant := f.grant(alice, 1)
		grant.MemoryMB = 64
		must(t, f.Launch(grant, script(hold+text)))
		return f.await(grant.ID)
	}
	status := run(`(hold 40M 600 &); hold 40M 600`)
	equal(t, status.ExitStatus, yarnpb.ExitOverMemory)
	contains(t, status.Diagnostics, "beyond physical memory limits", "granted 64 MB")
	// A buffer that is never touched is virtual, and a parent's pages are counted once however often it forks.
	equal(t, run(`sleep 0.3 | dd bs=1G; printf -v text %8000000s; for i in {1..12}; do (sleep 0.3; true) & done; wait`).ExitStatus, 0)
}

func TestAnIDStartsAtMostOnce(t *testing.T) {
	f := start(t, localLogs)
	grant := f.grant(alice, 1)
	dirs := strings.Fields(f.run(grant, script(`echo $PWD $LOCAL_DIRS`)))
	contains(t, f.refusal(grant, script("true")), "started before")
	f.until("the working directory to go", missing(dirs[0]))
	equal(t, missing(dirs[1])(), false)

	grant = f.grant(alice, 1)
	f.Stop(grant.ID, yarnpb.ExitAborted, "it was released")
	contains(t, f.refusal(grant, script("true")), "it was released")

	f.FinishApp(appID(1))
	contains(t, f.refusal(f.grant(alice, 1), script("true")), "has finished")
	f.until("the local directory to go", missing(dirs[1]))

	grant = f.grant(alice, 2)
	f.run(grant, script("true"))
	f.Close()
	f.open()
	contains(t, f.refusal(grant, script("true")), "before its node restarted")
}

func TestProtocol(t *testing.T) {
	f := start(t, localLogs)
	grant, elsewhere, foreign := f.grant(alice, 1), f.grant(alice, 1), f.grant(bob, 2)
	elsewhere.Node = "other:8041"
	master, other := f.as(auth.Principal{User: grant.ID.Attempt.String()}), f.as(auth.Principal{User: foreign.ID.Attempt.String()})
	request := new(yarnpb.StartContainersRequestProto)
	for _, g := range []token.Grant{grant, elsewhere, foreign} {
		launchContext := script(`trap 'echo dump' QUIT; echo ready; while true; do sleep 0.01 & wait; done`)
		request.StartContainerRequest = append(request.StartContainerRequest, &yarnpb.StartContainerRequestProto{ContainerToken: g.Sign(keys), ContainerLaunchContext: launchContext})
	}
	started, err := yarnpb.StartContainers.Call(master, f.server, request)
	must(t, err)
	equal(t, len(started.SucceededRequests), 1)
	equal(t, string(started.ServicesMetaData[0].Value), "\x00\x00\x34\xfa")
	contains(t, fmt.Sprint(started.FailedRequests), "was granted on other:8041", "does not belong")
	request.StartContainerRequest[0].ContainerToken = grant.Sign(auth.NewKeys([]byte("forged")))
	_, err = yarnpb.StartContainers.Call(master, f.server, request)
	contains(t, fmt.Sprint(err), "not issued by this cluster")

	ids := []*yarnpb.ContainerIdProto{grant.ID.Proto(), elsewhere.ID.Proto()}
	state := func() string {
		statuses, err := yarnpb.GetContainerStatuses.Call(master, f.server, &yarnpb.GetContainerStatusesRequestProto{ContainerId: ids})
		must(t, err)
		contains(t, fmt.Sprint(statuses.FailedRequests), "not handled by this NodeManager")
		return fmt.Sprint(statuses.Status[0].GetState(), statuses.Status[0].GetExitStatus())
	}
	f.until("the trap", func() bool { return f.stdout(grant) != "" })
	signal := &yarnpb.SignalContainerRequestProto{ContainerId: ids[0], Command: yarnpb.SignalContainerCommandProto_OUTPUT_THREAD_DUMP.Enum()}
	_, err = yarnpb.SignalToContainer.Call(other, f.server, signal)
	equal(t, rpc.ClassOf(err), rpc.ClassAccessControl)
	_, err = yarnpb.SignalToContainer.Call(master, f.server, signal)
	must(t, err)
	f.until("the signal", func() bool { return f.stdout(grant) == "ready\ndump\n" })

	stopped, err := yarnpb.StopContainers.Call(other, f.server, &yarnpb.StopContainersRequestProto{ContainerId: ids})
	must(t, err)
	equal(t, len(stopped.FailedRequests), 2)
	equal(t, state(), "C_RUNNING -1000")
	_, err = yarnpb.StopContainers.Call(master, f.server, &yarnpb.StopContainersRequestProto{ContainerId: ids})
	must(t, err)
	f.await(grant.ID)
	equal(t, state(), "C_COMPLETE -105")

	_, err = f.server.Invoke(master, yarnpb.ContainerProtocol, "reInitializeContainer", nil)
	contains(t, fmt.Sprint(err), "reInitializeContainer is not supported")
}

func TestHealth(t *testing.T) {
	dir := t.TempDir()
	check, verdict := filepath.Join(dir, "check"), filepath.Join(dir, "verdict")
	must(t, os.WriteFile(check, []byte("#!/bin/sh\necho fine\n. \"$1\"\n"), 0o755))
	f := start(t, with(localLogs, "disk-health-checker.interval-ms", "5", "health-checker.script.path", check, "health-checker.script.opts", verdict,
		"health-checker.interval-ms", "5", "health-checker.timeout-ms", "1000"))
	for _, step := range [][2]string{
		{"printf 'ERROR: no fan'", "ERROR: no fan"}, {"echo ERROR: broken; exit 1", ""},
		{"sleep 600", "the health script " + check + " took more than 1s"}, {"echo no ERROR", ""},
	} {
		must(t, os.WriteFile(verdict+".new", []byte(step[0]), 0o644))
		must(t, os.Rename(verdict+".new", verdict))
		f.until("the report "+step[1], func() bool { return len(f.health) > 0 && <-f.health == step[1] }) // a busy machine adds timeouts
	}
	must(t, os.Rename(f.config.Launcher.Scratch(), filepath.Join(dir, "gone")))
	f.until("the disk's report", func() bool { return len(f.health) > 0 && strings.Contains(<-f.health, "scratch cannot be written") })
	contains(t, <-start(t, with(localLogs, "disk-health-checker.min-free-space-per-disk-mb", "1073741824")).health, "less than 1 PB free")
}

func TestCheckSite(t *testing.T) {
	must(t, nodemanager.CheckSite(with(localLogs, "aux-services", " MapReduce_Shuffle,", "vmem-check-enabled", "true", "recovery.enabled", "FALSE",
		"aux-services.mapreduce_shuffle.class", "org.apache.hadoop.mapred.ShuffleHandler", "delete.thread-count", "4")))
	for key, value := range map[string]string{
		"aux-services": "mapreduce_shuffle,spark_shuffle", "recovery.enabled": "true", "pmem-check-enabled": "maybe", "admin-env": "A=1,2",
		"remote-app-log-dir": "s3a://bucket/logs", "container-monitor.interval-ms": "0", "health-checker.scripts": "fans",
	} {
		contains(t, fmt.Sprint(nodemanager.CheckSite(with(localLogs, key, value))), "yarn.nodemanager."+key, value)
	}
}

// BenchmarkContainer times one that does nothing, from its request until its processes are gone.
func BenchmarkContainer(b *testing.B) {
	f := start(b, localLogs)
	for b.Loop() {
		f.run(f.grant(alice, 1), script("true"))
		b.StopTimer()
		time.Sleep(50 * time.Millisecond)
		b.StartTimer()
	}
}

// This needs the test's binary alone in a cgroup v2, as with: systemd-run --user --scope -p Delegate=yes ./nodemanager.test
func TestCgroup(t *testing.T) {
	if parent, err := cgroup.Claim(); !parent.LimitsCPU() {
		t.Skip("no cgroup limits CPU time here:", err)
	}
	f := start(t, with(localLogs, "linux-container-executor.cgroups.strict-resource-usage", "true"))
	grant := f.grant(alice, 1)
	grant.VCores = 3
	dir, limits, _ := strings.Cut(f.run(grant, script(`cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); pwd; cat memory.max cpu.weight cpu.max`)), "\n")
	equal(t, limits, "536870912\n300\n300000 100000")
	equal(t, filepath.Base(dir), grant.ID.String())
	equal(t, missing(dir)(), true)
}
