package nodemanager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// startedList is a file with a line "CONTAINER EXPIRY" for each container token that has been used and is still good,
// so that a node which has restarted does not take one again. A damaged line is passed over.
type startedList string

func (path startedList) add(grant token.Grant) error {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, grant.ID, grant.Expires.Unix())
	return errors.Join(err, file.Close())
}

// trim drops the tokens that have expired, and returns the rest.
func (path startedList) trim() (ids []yarnpb.ContainerID, err error) {
	text, err := os.ReadFile(string(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var kept []byte
	for line := range strings.Lines(string(text)) {
		var name string
		var expiry int64
		_, _ = fmt.Sscan(line, &name, &expiry)
		if id, err := yarnpb.ParseContainerID(name); err == nil && expiry >= time.Now().Unix() {
			ids, kept = append(ids, id), fmt.Appendln(kept, id, expiry)
		}
	}
	if len(kept) != len(text) {
		_ = replaceFile(string(path), kept) // on a full disk the longer list serves
	}
	return ids, nil
}

// replaceFile does not sync, which would slow a container's start. A power cut may lose the newest logs in any case.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
