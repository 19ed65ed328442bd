package cli

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/conf"
)

const (
	linkMark = "# Written by hyrax links, which replaces this file."

	linkedCommands = "hadoop hdfs yarn mapred zkCli.sh zkServer.sh"
	linkedScripts  = "start-all.sh start-dfs.sh start-yarn.sh start-mapred.sh start-balancer.sh " +
		"stop-all.sh stop-dfs.sh stop-yarn.sh stop-mapred.sh stop-balancer.sh " +
		"hadoop-daemon.sh hadoop-daemons.sh yarn-daemon.sh yarn-daemons.sh mr-jobhistory-daemon.sh"
)

func newLinks() *cobra.Command {
	var home bool
	cmd := &cobra.Command{
		Use:   "links DIR",
		Short: "Write commands named hadoop, hdfs, start-dfs.sh, zkServer.sh and so on",
		Long: `Write commands with Hadoop's names that run this binary, so that tutorials and scripts work unedited.
They read their settings from HADOOP_CONF_DIR, or else from ../etc/hadoop or ../conf.`,
		Example: `  hyrax links ~/.local/bin && hadoop fs -ls /
  hyrax links --home hadoop && cd hadoop && bin/hadoop version`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil || args[0] == "" {
				return errors.Join(err, errors.New("give a directory"))
			}
			if home {
				err = writeHome(dir)
			} else {
				err = writeLinks(filepath.Dir(dir), map[string]string{dir: linkedCommands + " " + linkedScripts})
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Wrote Hadoop's commands to %s.\n", dir)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&home, "home", false, "lay DIR out as an unpacked Hadoop release: bin, sbin, and empty settings in etc/hadoop")
	return cmd
}

// writeLinks writes scripts, not symbolic links, because tutorials also run them as `bash start-all.sh`.
func writeLinks(home string, names map[string]string) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	var files []string
	for dir, list := range names {
		for name := range strings.FieldsSeq(list) {
			files = append(files, filepath.Join(dir, name))
		}
	}
	for _, file := range files {
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if old, _ := os.ReadFile(file); !bytes.Contains(old, []byte(linkMark)) {
			return fmt.Errorf("%s was not written by hyrax links, so nothing was changed.\nMove it away, or give another directory", file)
		}
	}
	for _, file := range files {
		script := fmt.Sprintf("#!/bin/sh\n%s\nexec %s %s %s %s \"$@\"\n", linkMark, shellWord(binary), standInCommand, filepath.Base(file), shellWord(home))
		if err := replaceFile(file, []byte(script), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func writeHome(dir string) error {
	// Hadoop 1 has its scripts in bin, and its settings in conf.
	err := writeLinks(dir, map[string]string{filepath.Join(dir, "bin"): linkedCommands + " " + linkedScripts, filepath.Join(dir, "sbin"): linkedScripts})
	if err == nil {
		err = writeStreamingJar(dir)
	}
	if err != nil || confBeside(dir) != "" {
		return err
	}
	for _, name := range conf.SiteFiles {
		file := filepath.Join(dir, "etc", "hadoop", name)
		if _, err := os.Lstat(file); err == nil {
			continue
		}
		if err := replaceFile(file, []byte("<?xml version=\"1.0\"?>\n<configuration>\n</configuration>\n"), 0o644); err != nil {
			return err
		}
	}
	if err := os.Symlink(filepath.Join("etc", "hadoop"), filepath.Join(dir, "conf")); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// writeStreamingJar is for scripts and tools that look for the file. `hadoop jar` goes by its name alone.
func writeStreamingJar(home string) error {
	dir := filepath.Join(home, "share", "hadoop", "tools", "lib")
	if entries, _ := os.ReadDir(dir); slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), "hadoop-streaming") }) {
		return nil
	}
	var empty bytes.Buffer
	return errors.Join(zip.NewWriter(&empty).Close(), replaceFile(filepath.Join(dir, "hadoop-streaming.jar"), empty.Bytes(), 0o644))
}

func confBeside(home string) string {
	for _, dir := range []string{filepath.Join(home, "etc", "hadoop"), filepath.Join(home, "conf")} {
		if _, err := os.Stat(filepath.Join(dir, "core-site.xml")); err == nil {
			return dir
		}
	}
	return ""
}

// replaceFile lets a program that starts meanwhile read the old file or the new one.
func replaceFile(name string, content []byte, mode fs.FileMode) error {
	draft := filepath.Join(filepath.Dir(name), fmt.Sprintf(".%s.%d", filepath.Base(name), os.Getpid()))
	err := os.MkdirAll(filepath.Dir(name), 0o755)
	if err == nil {
		err = os.WriteFile(draft, content, mode)
	}
	if err == nil {
		err = os.Rename(draft, name)
	}
	if err != nil {
		_ = os.Remove(draft) // there may be none
	}
	return err
}
