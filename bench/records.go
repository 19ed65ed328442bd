package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
)

// TeraSort's records, and the part of each that is its key.
const (
	recordSize = 100
	teraKey    = 10
)

func (b *bench) records() int64 { return max(1000, int64(20_000_000*b.scale)) }

// writeLines writes random records that are lines of text.
func writeLines(w io.Writer, count int64) error {
	out, random := bufio.NewWriterSize(w, 1<<20), rand.NewChaCha8([32]byte{})
	raw, line := make([]byte, recordSize/4*3), make([]byte, recordSize)
	for range count {
		_, _ = random.Read(raw)
		base64.StdEncoding.Encode(line, raw)
		line[recordSize-1] = '\n'
		_, _ = out.Write(line) // Flush reports it
	}
	return out.Flush()
}

// A digest identifies a set of records, whatever their order.
type digest struct {
	count int64
	sum   uint64
}

func (d *digest) note(record []byte) {
	d.count, d.sum = d.count+1, d.sum+uint64(crc32.ChecksumIEEE(record))
}

// digestRecords reads a job's files, and wants the records in order by their first keySize bytes.
func digestRecords(dir fs.FS, keySize int) (digest, error) {
	names, err := parts(dir)
	var d digest
	previous := make([]byte, keySize)
	for _, name := range names {
		if err == nil {
			err = d.add(dir, name, previous)
		}
	}
	return d, err
}

func (d *digest) add(dir fs.FS, name string, previous []byte) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	in, record := bufio.NewReaderSize(file, 1<<20), make([]byte, recordSize)
	for {
		if _, err := io.ReadFull(in, record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if bytes.Compare(record[:len(previous)], previous) < 0 {
			return fmt.Errorf("%s: record %d is out of order", name, d.count)
		}
		copy(previous, record)
		d.note(record)
	}
}

func checkSorted(output fs.FS, keySize int, want digest) error {
	got, err := digestRecords(output, keySize)
	if err == nil && got != want {
		err = fmt.Errorf("the output's records are %+v, and the input's %+v", got, want)
	}
	return err
}
