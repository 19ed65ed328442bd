// Bench runs the same work on Hyrax and on Apache's programs, checks what each
// wrote, and prints a Markdown table of the ratios. It needs Linux, Java 25,
// Maven 3.10 and Python 3.15.
//
//	go run ./bench [flags] NAME...
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// The systems that are measured.
const (
	hyrax     = "hyrax"
	apache    = "apache"  // Hadoop with its defaults
	tuned     = "tuned"   // the same servers, and tunedSettings for each job
	durable   = "durable" // HDFS alone, syncing each block as Hyrax does
	spark     = "spark"
	hive      = "hive"
	zookeeper = "zookeeper"
)

var allPeers = []string{apache, tuned, durable, spark, hive, zookeeper}

// A row is one piece of work.
type row struct {
	name  string
	peers []string
}

var allRows = withJobRows([]row{
	{"start", []string{apache}},
	{"idle", []string{apache}},
	{"ls", []string{apache}},
	{"wordcount-small", []string{apache, tuned}},
	{"wordcount", []string{apache, tuned, spark}},
	{"terasort", []string{apache, tuned, spark}},
	{"empty", []string{hive}},
	{containerRow, []string{apache}},
	{launchRow, []string{apache}},
	{javaLoad, []string{durable}},
	{goLoad, []string{durable}},
	{webLoad, []string{durable}},
	{scaleRow, nil},
	{schedulerRow, nil},
	{oneKeeper, []string{zookeeper}},
	{threeKeepers, []string{zookeeper}},
})

// A bench is one run of the program.
type bench struct {
	rows  []row
	peers []string
	scale float64
	runs  int
	dir   string

	texts   map[string]*text // by row
	results map[[2]string]result
	scaled  [][2]string // what the scale row found
	granted []grantRate
}

func main() {
	log.SetFlags(log.Ltime)
	b, err := parseArguments()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		flag.Usage()
		os.Exit(2)
	}
	harness.Isolate(b.fetchPeers)
	err = b.run()
	b.report(os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
}

func parseArguments() (*bench, error) {
	b := &bench{texts: map[string]*text{}, results: map[[2]string]result{}}
	peers := flag.String("peers", strings.Join(allPeers, ","), "the peers to run, or none")
	flag.Float64Var(&b.scale, "scale", 1, "shrinks or grows the large inputs")
	flag.IntVar(&b.runs, "runs", 7, "take the median of so many runs, or of those that start within "+repeatBudget.String())
	flag.StringVar(&b.dir, "dir", os.TempDir(), "where to keep the data, which takes 8 GB at scale 1")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: go run ./bench [flags] NAME...\nNames: all")
		for _, r := range allRows {
			fmt.Fprint(os.Stderr, " ", r.name)
		}
		fmt.Fprintln(os.Stderr)
		flag.PrintDefaults()
	}
	flag.Parse()
	for peer := range strings.SplitSeq(*peers, ",") {
		if b.peers = append(b.peers, peer); peer != "none" && !slices.Contains(allPeers, peer) {
			return nil, fmt.Errorf("there is no peer %q", peer)
		}
	}
	for _, name := range flag.Args() {
		if name != "all" && !slices.ContainsFunc(allRows, func(r row) bool { return r.name == name }) {
			return nil, fmt.Errorf("there is no benchmark %q; flags go before the names", name)
		}
	}
	for _, r := range allRows {
		if slices.Contains(flag.Args(), r.name) || slices.Contains(flag.Args(), "all") {
			b.rows = append(b.rows, r)
		}
	}
	if len(b.rows) == 0 || b.scale <= 0 || b.runs < 1 {
		return nil, errors.New("name a benchmark, and keep -scale and -runs above 0")
	}
	return b, nil
}

// rowsFor returns the names of the chosen rows in which any of the systems takes part.
func (b *bench) rowsFor(systems ...string) []string {
	var names []string
	for _, r := range b.rows {
		if slices.ContainsFunc(systems, func(s string) bool {
			return s == hyrax || slices.Contains(b.peers, s) && slices.Contains(r.peers, s)
		}) {
			names = append(names, r.name)
		}
	}
	return names
}

func usesJava(name string) bool {
	return name == javaLoad || name == javaWordCount || name == containerRow || name == launchRow
}

func (b *bench) fetchPeers() error {
	var hadoopErr, hiveErr, pythonErr, keeperErr error
	if slices.ContainsFunc(b.rows, func(r row) bool { return ensembleSizes[r.name] > 0 }) {
		_, keeperErr = harness.Jars("zookeeper")
	}
	if b.rowsFor(apache, tuned, durable) != nil || slices.ContainsFunc(b.rowsFor(hyrax), usesJava) {
		_, hadoopErr = harness.Jars("hadoop")
	}
	if b.rowsFor(hive) != nil {
		_, hiveErr = harness.Jars("hive")
	}
	if b.rowsFor(spark, hive) != nil { // Hive's JDBC driver comes with Spark
		_, pythonErr = harness.Python()
	}
	return errors.Join(hadoopErr, hiveErr, pythonErr, keeperErr)
}

// run gives the machine to one system at a time.
func (b *bench) run() (err error) {
	if b.dir, err = os.MkdirTemp(b.dir, "hyrax-bench-"); err != nil {
		return err
	}
	return errors.Join(b.runCluster(hyrax), b.runCluster(apache, tuned), b.runCluster(durable), b.runScale(), b.runScheduler(), b.runEnsembles(), b.runSpark(), b.runHive(), os.RemoveAll(b.dir))
}

// record keeps a result, unless the work failed or its output was wrong.
func (b *bench) record(name, system string, r result, err error) error {
	if err != nil {
		return fmt.Errorf("%s on %s: %w", name, system, err)
	}
	log.Printf("%s on %s: %s", name, system, r.headline())
	b.results[[2]string{name, system}] = r
	return nil
}
