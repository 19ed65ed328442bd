package zkcli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	// maxTyped is where a term.Terminal stops taking characters.
	maxTyped = 4096
	// maxOffered is how many completions are shown.
	maxOffered = 100
)

var errLongLine = failure("The line is too long for the terminal, and was not run. Give it through a pipe")

// A lineSource returns the next line, or io.EOF.
type lineSource func() (string, error)

// openInput greets the user in as many lines as zkCli does, for the scripts that count them.
func (s *shell) openInput(env tool.Env) lineSource {
	fmt.Fprintln(s.out, "Welcome to ZooKeeper!")
	in, _ := env.Stdin.(*os.File)
	out, _ := env.Stdout.(*os.File)
	if in != nil && out != nil && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd())) {
		fmt.Fprintln(s.out, "Tab completes commands and paths; help lists the commands")
		return s.editLines(in, out)
	}
	fmt.Fprintln(s.out, "JLine support is disabled")
	lines := bufio.NewReader(env.Stdin)
	return func() (string, error) {
		line, err := s.await(func() (string, error) { return lines.ReadString('\n') })
		if line != "" && errors.Is(err, io.EOF) {
			err = nil
		}
		return strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), "\r\n"), err
	}
}

// await leaves read behind if the shell is interrupted.
func (s *shell) await(read lineSource) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-s.ctx.Done():
		return "", s.ctx.Err()
	}
}

// editLines keeps the terminal raw only while it reads, so that Ctrl-C stops a command.
func (s *shell) editLines(in, out *os.File) lineSource {
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, out}, "")
	terminal.AutoCompleteCallback = func(line string, cursor int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		before := s.complete(line[:cursor])
		return before + line[cursor:], len(before), true
	}
	s.out.to = terminal // which prints an event above the line being typed
	return func() (string, error) {
		cooked, err := term.MakeRaw(int(in.Fd()))
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(int(in.Fd()), cooked) }() // it fails only if the terminal is gone
		if width, height, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
			_ = terminal.SetSize(width, height) // reading reports a broken terminal
		}
		terminal.SetPrompt(s.prompt())
		line, err := s.await(terminal.ReadLine)
		if err != nil {
			fmt.Fprint(out, "\r\n")
		} else if utf8.RuneCountInString(line) >= maxTyped {
			err = errLongLine
		}
		return line, err
	}
}

func (s *shell) prompt() string {
	state := [...]string{client.Disconnected: "CONNECTING", client.Connected: "CONNECTED", client.Expired: "CLOSED", client.AuthFailed: "AUTH_FAILED", client.Closed: "CLOSED"}
	return fmt.Sprintf("[zk: %s(%s) %d] ", s.config.Servers, state[s.zk.State()], len(s.history))
}

// complete extends the last word of a line as far as all of its completions agree. If that adds nothing it shows them.
func (s *shell) complete(line string) string {
	start := strings.LastIndexAny(line, spaces) + 1
	word, ending := line[start:], ""
	var choices []string
	if strings.Trim(line[:start], spaces) == "" {
		choices, ending = slices.Collect(maps.Keys(commands())), " "
	} else if strings.HasPrefix(word, "/") && s.zk.State() == client.Connected {
		parent, _ := wire.Split(word)
		choices, _, _ = s.zk.Children(s.ctx, parent, nil) // what cannot be listed has no completion
		start = strings.LastIndexByte(line, '/') + 1
		word = line[start:]
	}
	choices = slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, word) })
	switch slices.Sort(choices); len(choices) {
	case 0:
		return line
	case 1:
		return line[:start] + choices[0] + ending
	}
	shared := choices[0]
	for !strings.HasPrefix(choices[len(choices)-1], shared) || !utf8.ValidString(shared) {
		shared = shared[:len(shared)-1]
	}
	if len(choices) > maxOffered {
		choices = append(choices[:maxOffered], fmt.Sprintf("and %d more", len(choices)-maxOffered))
	}
	if shared == word {
		fmt.Fprintln(s.out, strings.Join(choices, "  "))
	}
	return line[:start] + shared
}
