package hdfs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"

	"github.com/hyrax-data/hyrax/hdfs"
)

func Example() {
	client, err := hdfs.Connect(context.Background(), hdfs.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	if err := client.WriteFile("/tmp/greeting", []byte("hello\n")); err != nil {
		log.Panic(err)
	}
	file, err := client.Open("/tmp/greeting")
	if err != nil {
		log.Panic(err)
	}
	defer file.Close()
	if _, err := io.Copy(os.Stdout, file); err != nil {
		log.Panic(err)
	}

	_, err = client.Stat("/tmp/absent")
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output:
	// hello
	// true
}

func ExampleClient_CreateWith() {
	client, err := hdfs.Connect(context.Background(), hdfs.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	w, err := client.CreateWith("events/today", hdfs.CreateOptions{Overwrite: true, Replication: 2, Perm: 0o600})
	if err != nil {
		log.Panic(err)
	}
	fmt.Fprintln(w, "started")
	if err := w.Close(); err != nil { // also reports any failed write
		log.Panic(err)
	}

	matches, err := client.Glob("events/{today,yesterday}")
	if err != nil {
		log.Panic(err)
	}
	for _, info := range matches {
		fmt.Println(info.Mode(), info.Replication(), info.Size(), info.Name())
	}
	// Output: -rw------- 2 8 today
}

func ExampleClient_FS() {
	client, err := hdfs.Connect(context.Background(), hdfs.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	err = errors.Join(client.WriteFile("/logs/a", nil), client.WriteFile("/logs/old/b", nil))
	if err == nil {
		err = fs.WalkDir(client.FS("/logs"), ".", func(path string, _ fs.DirEntry, err error) error {
			fmt.Println(path)
			return err
		})
	}
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// .
	// a
	// old
	// old/b
}
