//go:build unix

package fsshell

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
)

// ownerNames and groupNames spare a long listing a look-up for each line.
var ownerNames, groupNames sync.Map

func cached(names *sync.Map, id uint32, find func(uint32) string) string {
	name, known := names.Load(id)
	if !known {
		name = find(id)
		names.Store(id, name)
	}
	return name.(string)
}

func (i localInfo) Owner() string {
	return cached(&ownerNames, i.Sys().(*syscall.Stat_t).Uid, auth.AccountName)
}

func (i localInfo) Group() string {
	return cached(&groupNames, i.Sys().(*syscall.Stat_t).Gid, func(gid uint32) string {
		number := strconv.FormatUint(uint64(gid), 10)
		if group, err := user.LookupGroupId(number); err == nil {
			return group.Name
		}
		return number
	})
}

func (i localInfo) AccessTime() time.Time {
	var stat unix.Stat_t // unlike syscall's, its fields have the same names on every system
	if unix.Stat(i.path, &stat) != nil {
		return i.ModTime()
	}
	return time.Unix(stat.Atim.Unix())
}

func (local) Access(name string, rights hdfs.Rights) error {
	return localError(name, unix.Access(name, uint32(rights)))
}

// chown leaves an empty owner or group as it is.
func chown(name, owner, group string) (err error) {
	u, g := &user.User{Uid: "-1"}, &user.Group{Gid: "-1"}
	if owner != "" {
		u, err = user.Lookup(owner)
	}
	if group != "" && err == nil {
		g, err = user.LookupGroup(group)
	}
	if err != nil {
		return problem(name, "cannot set the owner: "+err.Error())
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(g.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	return os.Chown(name, uid, gid)
}
