package localize

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

// A file: resource is read by a child of this executable under the submitter's account, so that the kernel judges
// each access. It sends a tar stream. That holds for the node's own account too: /proc/self would give away the node's memory.
const readerName = "hyrax-localizer"

// After the stream, the reader writes this on its standard error, or else what went wrong.
const (
	whole        = "whole"
	maxComplaint = 4 << 10
)

func init() {
	if len(os.Args) == 2 && os.Args[0] == readerName {
		if err := writeTar(os.Args[1], os.Stdout); err != nil {
			fmt.Fprint(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Fprint(os.Stderr, whole)
		os.Exit(0)
	}
}

func writeTar(top string, to io.Writer) error {
	buffer := bufio.NewWriterSize(to, 64<<10)
	stream := tar.NewWriter(buffer)
	open := func(name string) (fs.File, error) { return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) }
	err := walk(open, top, ".", func(name string, info fs.FileInfo, content io.Reader) error {
		header := &tar.Header{Name: name, ModTime: info.ModTime(), Typeflag: tar.TypeDir, Format: tar.FormatPAX}
		if !info.IsDir() {
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
		}
		if err := stream.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.CopyN(stream, content, header.Size)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(stream.Close(), buffer.Flush())
}

func readAs(ctx context.Context, account launch.Account, top string, visit visitor) error {
	self, err := platform.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, top)
	cmd.Args[0], cmd.Dir = readerName, "/"
	output, outputErr := cmd.StdoutPipe()
	complaints, err := cmd.StderrPipe()
	if err := cmp.Or(outputErr, err); err != nil {
		return err
	}
	if err := account.Start(cmd); err != nil {
		return err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // its streams have said all
	defer context.AfterFunc(ctx, func() { _, _ = output.Close(), complaints.Close() })()
	if err = readTar(tar.NewReader(output), visit); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	switch outcome, _ := io.ReadAll(io.LimitReader(complaints, maxComplaint)); string(outcome) {
	case whole:
		return err
	case "":
		return errors.New("its reader was killed")
	default:
		return fmt.Errorf("%s. A file: resource must be on every node, and readable by %s", outcome, account)
	}
}

// readTar trusts no name, since the account can take over its own reader: the visitor writes through an os.Root.
func readTar(stream *tar.Reader, visit visitor) error {
	for {
		header, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(header.Name, header.FileInfo(), stream); err != nil {
			return err
		}
	}
}
