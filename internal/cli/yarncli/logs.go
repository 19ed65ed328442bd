package yarncli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

var logsCommand = command{
	actions: []action{{
		"[-applicationId ID] [-applicationAttemptId ATTEMPT] [-containerId CONTAINER] [-am NUMBER,...] [-nodeAddress HOST:PORT] [-appOwner USER]\n  " +
			"[-log_files NAME,...] [-logFiles NAME,...] [-log_files_pattern REGEX,...] [-size BYTES] [-size_limit_mb MB] [-out DIR]\n  " +
			"[-show_application_log_info] [-show_container_log_info] [-list_nodes] [-client_max_retries COUNT] [-client_retry_interval_ms MS]",
		"Prints the logs of an application, attempt or container, whether it runs or has ended. -am takes attempts' numbers, -1 for the\n" +
			"      latest, or ALL. -size takes the first bytes of each log, or if negative the last.", printLogs,
	}},
	refused: "clusterId",
}

// A logSelection says which logs are wanted.
type logSelection struct {
	app       yarnpb.AppID
	attempt   *yarnpb.AttemptID
	container *yarnpb.ContainerID
	masters   []yarnpb.ContainerID // nil unless -am is given
	node      string
	names     []string
	patterns  []*java.Regex
}

func optionalID[T any](s *session, flag string, parse func(string) (T, error)) (*T, error) {
	if !s.flags.has(flag) {
		return nil, nil
	}
	id, err := parse(s.flags.value(flag))
	return &id, err
}

func (s *session) selectLogs() (*logSelection, error) {
	app, badApp := optionalID(s, "applicationId", yarnpb.ParseAppID)
	attempt, badAttempt := optionalID(s, "applicationAttemptId", yarnpb.ParseAttemptID)
	container, badContainer := optionalID(s, "containerId", yarnpb.ParseContainerID)
	if err := cmp.Or(badApp, badAttempt, badContainer); err != nil {
		return nil, err
	}
	if container != nil {
		if attempt = cmp.Or(attempt, &container.Attempt); *attempt != container.Attempt {
			return nil, fmt.Errorf("%s does not have the container %s", attempt, container)
		}
	}
	if attempt != nil {
		if app = cmp.Or(app, &attempt.App); *app != attempt.App {
			return nil, fmt.Errorf("%s does not have the attempt %s", app, attempt)
		}
	}
	if app == nil {
		return nil, misuse("give -applicationId, -applicationAttemptId or -containerId")
	}
	want := &logSelection{app: *app, attempt: attempt, container: container, node: s.flags.value("nodeAddress"), names: append(s.flags.list("log_files"), s.flags.list("logFiles")...)}
	if want.names != nil && s.flags.has("log_files_pattern") {
		return nil, misuse("give -log_files or -log_files_pattern, not both")
	}
	if slices.Contains(want.names, "ALL") || slices.Contains(want.names, "*") {
		want.names = nil
	}
	for _, text := range s.flags.list("log_files_pattern") {
		pattern, err := java.CompileRegex(text)
		if err != nil {
			return nil, fmt.Errorf("-log_files_pattern: %w", err)
		}
		want.patterns = append(want.patterns, pattern)
	}
	return want, s.selectMasters(want)
}

func (s *session) selectMasters(want *logSelection) error {
	if !s.flags.has("am") {
		return nil
	}
	attempts, err := s.attempts(want.app)
	if err != nil {
		return err
	}
	want.masters = []yarnpb.ContainerID{}
	for _, text := range s.flags.list("am") {
		number, err := strconv.Atoi(text)
		if number == -1 {
			number = len(attempts)
		}
		chosen := attempts
		if !strings.EqualFold(text, "ALL") {
			if err != nil || number < 1 || number > len(attempts) {
				return fmt.Errorf("-am %s: %s has %d attempts; give a number up to that, -1 or ALL", text, want.app, len(attempts))
			}
			chosen = attempts[number-1 : number]
		}
		for _, attempt := range chosen {
			want.masters = append(want.masters, attempt.AmContainerId.Plain())
		}
	}
	return nil
}

func (w *logSelection) hasContainer(id yarnpb.ContainerID) bool {
	return (w.attempt == nil || id.Attempt == *w.attempt) && (w.container == nil || id == *w.container) && (w.masters == nil || slices.Contains(w.masters, id))
}

func (w *logSelection) has(file logs.File) bool {
	matches := func(pattern *java.Regex) (found bool) {
		_ = pattern.Find(strings.ToValidUTF8(file.Name, "?"), 0, func(string) { found = true }) // group 0 is in every match
		return found
	}
	return w.hasContainer(file.Container) && strings.HasPrefix(logs.NodeName(file.Node), logs.NodeName(w.node)) &&
		(w.names == nil || slices.Contains(w.names, file.Name)) && (w.patterns == nil || slices.ContainsFunc(w.patterns, matches))
}

// A log is one file, with a way to read it from an offset.
type log struct {
	logs.File
	kind string // AGGREGATED or LOCAL
	open func(offset int64) (io.Reader, error)
}

// liveLogs asks every node, since one that no longer runs a container may still have its logs.
func (s *session) liveLogs(app yarnpb.AppID) ([]logs.File, error) {
	nodes, err := s.nodes(yarnpb.NodeStateProto_NS_RUNNING, yarnpb.NodeStateProto_NS_UNHEALTHY)
	lists, failures := make([][]logs.File, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(16)
	for i, n := range nodes {
		group.Go(func() error {
			if lists[i], failures[i] = logs.ListLive(s.ctx, s, n.NodeId.Plain(), app); failures[i] != nil {
				failures[i] = fmt.Errorf("node %s: %s", n.NodeId.Plain(), s.explain(failures[i]))
			}
			return nil
		})
	}
	_ = group.Wait() // each has kept its own error
	return slices.Concat(lists...), cmp.Or(err, errors.Join(failures...))
}

// eachLog visits every wanted log once, though it may move from its node to HDFS meanwhile. A node that
// does not answer costs only its own logs.
func (s *session) eachLog(want *logSelection, owner string, visit func(log) error) error {
	type key struct {
		container yarnpb.ContainerID
		name      string
	}
	live, incomplete := s.liveLogs(want.app)
	client, seen := hdfs.NewClient(s.cluster).WithContext(s.ctx), map[key]bool{}
	defer client.Close()
	aggregated := func() error {
		err := logs.PlaceOf(s.cluster.Settings).Read(client, want.app, owner, want.hasContainer, func(file logs.File, content io.Reader) error {
			if seen[key{file.Container, file.Name}] || !want.has(file) {
				return nil
			}
			seen[key{file.Container, file.Name}] = true
			return visit(log{file, "AGGREGATED", func(offset int64) (io.Reader, error) {
				_, err := io.CopyN(io.Discard, content, offset)
				return content, err
			}})
		})
		if errors.Is(err, logs.ErrNone) {
			return nil
		}
		return err
	}
	if err := aggregated(); err != nil {
		return err
	}
	for _, file := range live {
		if seen[key{file.Container, file.Name}] || !want.has(file) {
			continue
		}
		var gone error
		err := visit(log{file, "LOCAL", func(offset int64) (io.Reader, error) {
			content := bufio.NewReader(logs.OpenLive(s.ctx, s, file, offset))
			if offset < file.Size {
				_, gone = content.Peek(1)
			}
			return content, gone
		}})
		if gone == nil {
			seen[key{file.Container, file.Name}] = true
		} else if err = aggregated(); !seen[key{file.Container, file.Name}] {
			incomplete = errors.Join(incomplete, fmt.Errorf("%s of %s: %w", file.Name, file.Container, gone))
		}
		if err != nil {
			return err
		}
	}
	if incomplete == nil && len(seen) == 0 {
		return fmt.Errorf("found no such logs of %s. Its containers may not have started, or their logs may have been removed; a native job's tasks report through `hyrax job`", want.app)
	}
	return incomplete
}

func printLogs(s *session) error {
	want, err := s.selectLogs()
	if err != nil {
		return err
	}
	size, badSize := s.flags.number("size", math.MaxInt64)
	limit, badLimit := s.flags.number("size_limit_mb", -1)
	if err := cmp.Or(badSize, badLimit); err != nil {
		return err
	}
	report, err := s.report(want.app)
	if err != nil && rpc.ClassOf(err) != yarnpb.ClassAppNotFound { // logs outlive the manager's record
		return err
	}
	p := &logPrinter{session: s, size: size, left: math.MaxInt64, ended: report == nil || names.Ended(report.GetYarnApplicationState()), shown: map[string]bool{}}
	if limit >= 0 {
		p.left = min(limit, math.MaxInt64>>20) << 20
	}
	visit := p.print
	switch {
	case s.flags.has("show_container_log_info"):
		visit = p.describe
	case s.flags.has("list_nodes"):
		visit = func(l log) error { return p.once(l.Node) }
	case s.flags.has("show_application_log_info"):
		s.printf("Application State: %s\n", map[bool]string{true: "Completed.", false: "Running."}[p.ended])
		visit = func(l log) error { return p.once(l.heading()) }
	case s.flags.has("out"):
		visit = p.save
	}
	return s.eachLog(want, cmp.Or(s.flags.value("appOwner"), report.GetUser()), visit)
}

type logPrinter struct {
	*session
	size, left int64
	ended      bool
	shown      map[string]bool
}

func (l log) heading() string { return fmt.Sprintf("Container: %s on %s", l.Container, l.Node) }

func (p *logPrinter) once(line string) error {
	if !p.shown[line] {
		p.shown[line] = true
		p.printf("%s\n", line)
	}
	return nil
}

func (p *logPrinter) describe(l log) error {
	const row = "%30s\t%30v\t%30s\t%30s\n"
	if heading := l.heading(); !p.shown[heading] {
		p.shown[heading] = true
		p.printf("%s\n%s\n"+row+"%s\n", heading, strings.Repeat("=", len(heading)), "LogFile", "LogLength", "LastModificationTime", "LogAggregationType", strings.Repeat("=", 2*len(heading)))
	}
	p.printf(row, l.Name, l.Size, formatTime(l.Modified), l.kind)
	return nil
}

func (p *logPrinter) print(l log) error { return p.write(p.env.Stdout, l) }

// save writes each container's logs to DIR/NODE/CONTAINER.
func (p *logPrinter) save(l log) error {
	node := logs.NodeName(l.Node)
	if !filepath.IsLocal(node) {
		return fmt.Errorf("%q cannot name a directory: leave out -out", node)
	}
	name, mode := filepath.Join(p.flags.value("out"), node, l.Container.String()), os.O_TRUNC
	if p.shown[name] {
		mode = os.O_APPEND
	}
	p.shown[name] = true
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	return cmp.Or(p.write(file, l), file.Close())
}

func (p *logPrinter) write(w io.Writer, l log) error {
	offset, length := int64(0), min(l.Size, p.size)
	if p.size < 0 {
		offset = max(l.Size+p.size, 0)
		length = l.Size - offset
	}
	if length > p.left {
		return errors.New("the logs are larger than -size_limit_mb: raise it, or choose fewer with -log_files or -size")
	}
	content, err := l.open(offset)
	if err != nil {
		return err
	}
	p.left -= length
	heading, end := l.heading(), "End of LogType:"+printable(l.Name)
	fmt.Fprintf(w, "%s\nLogAggregationType: %s\n%s\nLogType:%s\nLogLastModifiedTime:%s\nLogLength:%d\nLogContents:\n",
		heading, l.kind, strings.Repeat("=", len(heading)), printable(l.Name), formatTime(l.Modified), l.Size)
	if _, err := io.CopyN(w, content, length); err != nil {
		return fmt.Errorf("%s of %s was cut short: %w; try again", l.Name, l.Container, err)
	}
	stars := strings.Repeat("*", len(end)+50)
	if !p.ended {
		end += fmt.Sprintf(".This log file belongs to a running container (%s) and so may not be complete.", l.Container)
	}
	_, err = fmt.Fprintf(w, "\n%s\n%s\n\n", end, stars)
	return err
}
