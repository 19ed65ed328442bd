// Where is a user's job that counts its input's lines by the address of the host that mapped them.
package main

import (
	"iter"
	"net"
	"time"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func countHere(_ *mapreduce.Task, lines iter.Seq2[int64, string], emit func(string, int64)) error {
	device, err := net.InterfaceByName("eth0")
	if err != nil {
		return err
	}
	addresses, err := device.Addrs()
	if err != nil {
		return err
	}
	host := addresses[0].(*net.IPNet).IP.String()
	for range lines {
		emit(host, 1)
	}
	time.Sleep(100 * time.Millisecond) // so that no one node can take every task
	return nil
}

func main() {
	mapreduce.Main(&mapreduce.Job[string, int64]{
		Name:    "where",
		Map:     mapreduce.MapAll(mapreduce.Text(), countHere),
		Combine: func(a, b int64) int64 { return a + b },
	})
}
