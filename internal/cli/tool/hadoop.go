package tool

import (
	"bytes"
	"context"
	"io"
	"time"
)

type hadoopKey struct{}

// AsHadoop marks a command that was given under one of Hadoop's names.
func AsHadoop(ctx context.Context) context.Context { return context.WithValue(ctx, hadoopKey{}, true) }

// JobLog returns where a job's progress goes. Under Hadoop's names it takes the form of Hadoop's log, which programs such as mrjob parse.
func JobLog(ctx context.Context, stderr io.Writer) io.Writer {
	if ctx.Value(hadoopKey{}) == nil {
		return stderr
	}
	return log4j{stderr}
}

// log4j takes whole lines. One that begins with a tab continues a record.
type log4j struct{ out io.Writer }

func (l log4j) Write(lines []byte) (int, error) {
	var records []byte
	for line := range bytes.Lines(lines) {
		if line[0] != '\t' {
			records = append(time.Now().AppendFormat(records, "2006-01-02 15:04:05,000"), " INFO mapreduce.Job: "...)
		}
		records = append(records, line...)
	}
	_, err := l.out.Write(records)
	return len(lines), err
}
