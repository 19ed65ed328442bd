//go:build compat

package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const yarnWeb = "http://127.0.0.1:8088"

// twoQueues gives etl a percentage of the cluster, and default the rest.
func twoQueues(etl int) string {
	const root = "yarn.scheduler.capacity.root."
	return string(conf.Settings{
		root + "queues": "default,etl", root + "default.capacity": fmt.Sprint(100 - etl), root + "etl.capacity": fmt.Sprint(etl),
		root + "etl.maximum-am-resource-percent": "1", root + "default.maximum-am-resource-percent": "1",
	}.XML())
}

func startWithQueues(t *testing.T, name, file string) (server *harness.Server, path string) {
	dir := t.TempDir()
	writeText(t, filepath.Join(dir, name), file)
	return startHyrax(t, "--conf", dir, "--task-memory", "4096"), filepath.Join(dir, name)
}

func TestYARNAPIClient(t *testing.T) {
	python, err := harness.PythonWith("yarn-rest")
	succeed(t, err)
	server, file := startWithQueues(t, "capacity-scheduler.xml", twoQueues(50))
	writeText(t, file, strings.Replace(twoQueues(75), "75", "80", 1))
	if output, code := yarnTool(server, "rmadmin -refreshQueues"); code != 255 || !strings.Contains(output[1], "add up to 105") {
		t.Errorf("a faulty file gave %q, %d", output, code)
	}
	writeText(t, file, twoQueues(75))
	run(t, server.Hyrax("yarn", "rmadmin", "-refreshQueues"))
	if got := run(t, server.Command(python, hdfsFixture("yarn-tools/rest_client.py"), yarnWeb)); got != "ok\n" {
		t.Error(got)
	}
}

// yarnTool returns standard output and standard error.
func yarnTool(server *harness.Server, line string) ([2]string, int) {
	var stdout, stderr bytes.Buffer
	cmd := server.Hyrax(append([]string{"yarn"}, strings.Fields(line)...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // the exit code tells
	return [2]string{stdout.String(), stderr.String()}, cmd.ProcessState.ExitCode()
}

func awaitYARNTool(t *testing.T, server *harness.Server, line, want string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if output, code := yarnTool(server, line); code == 0 && strings.Contains(output[0], want) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("yarn %s gives %q and %d, without %q", line, output, code, want)
		}
	}
}

// startSleeper submits a master that logs two lines and never registers, and returns its container once they can be read.
func startSleeper(t *testing.T, server *harness.Server) yarnpb.ContainerID {
	var created struct {
		ID string `json:"application-id"`
	}
	_, body := fetch(t, http.MethodPost, yarnWeb+"/ws/v1/cluster/apps/new-application", "")
	succeed(t, json.Unmarshal([]byte(body), &created))
	status, body := fetch(t, http.MethodPost, yarnWeb+"/ws/v1/cluster/apps", `{"application-id": "`+created.ID+`", "application-name": "sleeper",
		"max-app-attempts": 1, "resource": {"memory": 256, "vCores": 1},
		"am-container-spec": {"commands": {"command": "echo trouble ><LOG_DIR>/stderr; echo hello there ><LOG_DIR>/stdout; exec sleep 600"}}}`)
	id, err := yarnpb.ParseAppID(created.ID)
	if status != http.StatusAccepted || err != nil {
		t.Fatal(status, body, err)
	}
	awaitYARNTool(t, server, "logs -applicationId "+created.ID, "hello there")
	return yarnpb.ContainerID{Attempt: yarnpb.AttemptID{App: id, Number: 1}, Number: 1}
}

// moving is what changes between two runs of one command, and two values of a fair queue that Apache 3.4.3 misprints.
var moving = regexp.MustCompile(`MinResource : <memory : \d+|Queue Preemption : \w+|\d+ (MB|vcore)-seconds|Last-Health-Update : \w+ \d\d/\w+/\d\d [\d:]+`)

// compareYARNTools runs Apache's tools and then Hyrax's on the same cluster, unless the tests must be short.
func compareYARNTools(t *testing.T, server *harness.Server, lines []string) {
	if testing.Short() {
		return
	}
	apache := regexp.MustCompile(`(?s).*?> exit \d+\n`).FindAllString(run(t, server.Hadoop(append([]string{hdfsFixture("yarn-tools/YarnTools.java")}, lines...)...)), -1)
	if len(apache) != len(lines) {
		t.Fatal(apache)
	}
	for i, line := range lines {
		output, code := yarnTool(server, line)
		if diff := cmp.Diff(moving.ReplaceAllString(apache[i], "..."), moving.ReplaceAllString(fmt.Sprintf("%s> exit %d\n", output[0], code), "...")); diff != "" {
			t.Errorf("yarn %s: -Apache +got:\n%s%s", line, diff, output[1])
		}
	}
}

func TestYARNTools(t *testing.T) {
	server, _ := startWithQueues(t, "capacity-scheduler.xml", twoQueues(75))
	ended := startSleeper(t, server)
	run(t, server.Hyrax("yarn", "application", "-kill", ended.Attempt.App.String()))
	awaitYARNTool(t, server, "logs -containerId "+ended.String(), "AGGREGATED")
	master := startSleeper(t, server)
	node := strings.Fields(strings.Split(run(t, server.Hyrax("yarn", "node", "-list")), "\n")[2])[0]
	words := strings.NewReplacer("APP", master.Attempt.App.String(), "ATTEMPT", master.Attempt.String(), "MASTER", master.String(), "NODE", node, "ENDED", ended.Attempt.App.String())
	run(t, server.Hyrax("yarn", "app", "-appId", master.Attempt.App.String(), "-changeQueue", "etl"))
	compareYARNTools(t, server, strings.Split(words.Replace(`application -movetoqueue APP -queue etl
app -appId APP -changeQueue nowhere
app -appId ENDED -changeQueue etl
application -appId APP -updatePriority 2
application -list
application -list -appStates all
application -list -appStates killed,FAILED -appTypes yarn
application -list -appTags none
application -list -appStates bogus
application -status APP
application -status ENDED
application -status application_1_0001
application -kill ENDED application_1_0001
application -kill application_1_0001
application -kill nonsense
applicationattempt -list APP
applicationattempt -status ATTEMPT
applicationattempt -status appattempt_1_0001_000001
container -list ATTEMPT
container -status MASTER
container -status container_1_0001_01_000001
node -list
node -list -all -showDetails
node -list -states LOST
node -list -states bogus
node -status NODE
node -status nowhere:1
queue -status etl
queue -status nowhere
queue -list all
queue -list root
logs -applicationId ENDED
logs -applicationId ENDED -log_files stdout -size -6
logs -applicationId ENDED -log_files_pattern err -size 3
logs -applicationId ENDED -show_container_log_info`), "\n"))

	awaitYARNTool(t, server, "top -queues etl", master.Attempt.App.String())
	awaitYARNTool(t, server, "logs -am -1 -log_files stdout -size -6 -applicationId "+master.Attempt.App.String(), "LogContents:\nthere\n\nEnd of LogType:stdout.This log")
	out := t.TempDir()
	run(t, server.Hyrax("yarn", "logs", "-containerId", master.String(), "-out", out))
	if saved := readText(t, filepath.Join(out, strings.ReplaceAll(node, ":", "_"), master.String())); !strings.Contains(saved, "trouble") || !strings.Contains(saved, "hello") {
		t.Error(saved)
	}
	run(t, server.Hyrax("yarn", "container", "-signal", master.String(), "FORCEFUL_SHUTDOWN"))
	awaitYARNTool(t, server, "application -status "+master.Attempt.App.String(), "Final-State : FAILED")
	failing := startSleeper(t, server).Attempt
	run(t, server.Hyrax("yarn", "applicationattempt", "-fail", failing.String()))
	awaitYARNTool(t, server, "applicationattempt -status "+failing.String(), "State : FAILED")
}

func TestYARNToolsUnderFair(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a JVM for two commands")
	}
	server, _ := startWithQueues(t, "fair-scheduler.xml", `<allocations><queue name="a"><weight>2</weight><queue name="b"/></queue></allocations>`)
	compareYARNTools(t, server, []string{"queue -status a.b", "queue -list all"})
}
