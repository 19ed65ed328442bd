package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cli/jvm"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/yarn/jvmhome"
)

const nativeExamples = "wordcount grep sort pi teragen terasort teravalidate"

func newJars() *cobra.Command {
	var version string
	cmd := &cobra.Command{
		Use:   "jars [DIR]",
		Short: "Fetch Apache's jars, which Java jobs need",
		Long: `Fetch Apache Hadoop's client jars with your Maven, into DIR laid out as a Hadoop home (default: ~/.local/share/hyrax-jars).
The hadoop command of ` + "`hyrax links`" + ` and the containers of your nodes use the default, or else HADOOP_HOME.`,
		Example: `  hyrax jars && javac -cp "$(hadoop classpath)" WordCount.java
  sudo hyrax jars /opt/hadoop    # for a node that runs other users' containers`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			home, err := jvmhome.Fetched()
			if len(args) == 1 && args[0] == "" {
				return errors.New("give a directory")
			} else if len(args) == 1 {
				home, err = filepath.Abs(args[0])
			}
			if err == nil {
				err = jvm.Fetch(cmd.Context(), home, version, cmd.ErrOrStderr())
			}
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The jars of Hadoop %s are in %s.\n", version, home)
			if jvmhome.Hadoop()["HADOOP_HOME"] != home {
				fmt.Fprintf(cmd.OutOrStdout(), "To use them, set this for clients and before starting a node:\n  export HADOOP_HOME=%s\n", shellWord(home))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&version, "version", hadoopRelease, "fetch this `RELEASE` of Hadoop")
	return cmd
}

// adoptHome makes the home that the links lie in HADOOP_HOME, if it holds jars, also for a node that they start.
func adoptHome(home string) error {
	if _, err := os.Stat(jvmhome.Jars(home, "common")); err != nil || os.Getenv("HADOOP_HOME") != "" {
		return nil
	}
	return os.Setenv("HADOOP_HOME", home)
}

var (
	knownJar = regexp.MustCompile(`^hadoop.*(examples|streaming).*\.jar$`)
	// className wants a dot or a capital, so that a mistyped command is not taken for a class.
	className = regexp.MustCompile(`^([\pL_$][\pL\d_$]*\.)+[\pL_$][\pL\d_$]*$|^\p{Lu}[\pL\d_$]*$`)
)

func (s *standIn) jar(args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("usage: %s jar JAR [CLASS] ARGUMENTS", s.name)
	}
	kind := knownJar.FindStringSubmatch(filepath.Base(args[0]))
	_, absent := os.Stat(args[0])
	switch {
	case kind != nil && kind[1] == "streaming":
		return s.command("streaming", args[1:])
	case kind != nil && (len(args) == 1 || strings.HasPrefix(args[1], "-") || slices.Contains(strings.Fields(nativeExamples), args[1])):
		return s.tool("job", args[1:])
	case kind != nil && absent != nil:
		dir := jvmhome.Jars(jvmhome.Hadoop()["HADOOP_MAPRED_HOME"], "mapreduce")
		for _, jar := range jvm.Expand([]string{filepath.Join(dir, "*")}) {
			if strings.HasPrefix(filepath.Base(jar), "hadoop-mapreduce-examples-") {
				args[0] = jar
			}
		}
	case absent != nil:
		return fmt.Errorf("JAR does not exist or is not a normal file: %s", args[0])
	}
	return s.java(jvm.RunJar, args)
}

// script prepares for a JVM. With no settings of the user's it writes the cluster's, and says if it cannot.
func (s *standIn) script() (_ jvm.Script, noCluster, err error) {
	script := jvm.Script{Name: s.name, ConfDir: s.confDir, LogLevel: s.logLevel}
	if err := script.Source(s.ctx); err != nil {
		return script, nil, err
	}
	if _, err := script.ClassPath(); err != nil || s.confDir != "" {
		return script, nil, err
	}
	script.ConfDir, noCluster = clientDir(s.ctx)
	return script, noCluster, nil
}

// clientDir does what `hyrax env` does, and returns the directory.
func clientDir(ctx context.Context) (string, error) {
	cluster, err := new(target).find(ctx)
	if err != nil {
		return "", err
	}
	status, err := callNode(ctx, cluster, node.StatusMethod, &struct{}{})
	if err != nil {
		return "", err
	} else if status.Embedded {
		return "", node.ErrEmbedded
	}
	return writeClientSettings(ctx, cluster, status, "")
}

// java lets a class, such as the compiler, run with no cluster unless one was named. A jar would then work on local files, unlike `hadoop fs`.
func (s *standIn) java(class string, args []string) error {
	script, noCluster, err := s.script()
	if err != nil {
		return err
	}
	if noCluster != nil && (class == jvm.RunJar || os.Getenv(locate.ClusterVariable) != "") {
		return fmt.Errorf("a Java program needs a running cluster, or settings in %s: %w", confVariable, noCluster)
	}
	return script.Run(class, args)
}

func (s *standIn) classPath(args []string) error {
	if len(args) > 0 && args[0] == "--jar" {
		return s.java("org.apache.hadoop.util.Classpath", args)
	} else if len(args) > 0 && !slices.Equal(args, []string{"--glob"}) {
		return fmt.Errorf("usage: %s classpath [--glob | --jar FILE]", s.name)
	}
	script, _, err := s.script()
	if err != nil {
		return err
	}
	entries, err := script.ClassPath()
	if len(args) > 0 {
		entries = jvm.Expand(entries)
	}
	fmt.Println(jvm.Join(entries))
	return err
}
