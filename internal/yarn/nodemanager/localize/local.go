package localize

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

// A file: resource is read by a child of this executable under the submitter's account, so that the kernel judges
// each access. It sends a tar stream. That holds for the node's own account too: /proc/self would give away the node's memory.
const readerName = "hyrax-localizer"

func init() {
	if len(os.Args) == 2 && os.Args[0] == readerName {
		if err := writeTar(os.Args[1], os.Stdout); err != nil {
			fmt.Fprint(os.Stderr, err)
			os.Exit(1)
		}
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
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, self, top)
	cmd.Args[0], cmd.Dir, cmd.Stderr = readerName, "/", &complaint
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := account.Start(cmd); err != nil {
		return err
	}
	err = readTar(tar.NewReader(output), visit)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return err
	}
	if failure := cmd.Wait(); failure != nil {
		return fmt.Errorf("%s (%w). A file: resource must be on every node, and readable by %s", &complaint, failure, account)
	}
	return err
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
