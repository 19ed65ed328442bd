package streaming

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// explainScript adds the cause and remedy to a command's failure, if its program's first line shows them.
func explainScript(program string, err error) error {
	var first string
	if file, openErr := os.Open(program); openErr == nil {
		first, _ = bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
		_ = file.Close() // it was only read
	}
	interpreter, isScript := strings.CutPrefix(strings.TrimSuffix(first, "\n"), "#!")
	switch {
	case isScript && strings.HasSuffix(interpreter, "\r"):
		return fmt.Errorf("%w: its first line, %q, ends with a carriage return: save it with Unix line ends", err, first)
	case strings.HasPrefix(first, "\uFEFF#!"):
		return fmt.Errorf("%w: it begins with a byte-order mark: save it without one", err)
	case isScript && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot start: its interpreter, %s, is not on the node", strings.TrimSpace(interpreter))
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%w: a script needs a first line such as #!/bin/sh", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: make it executable, or send it with -file and call it just %s", err, filepath.Base(program))
	}
	return err
}
