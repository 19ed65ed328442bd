package hdfs

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/glob"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
)

// Stat describes a file or a directory.
func (c *Client) Stat(name string) (*FileInfo, error) {
	info := &FileInfo{}
	response, err := call(c, "stat", name, hdfspb.GetFileInfo, func(abs *string) *hdfspb.GetFileInfoRequestProto {
		info.path = *abs
		return &hdfspb.GetFileInfoRequestProto{Src: abs}
	})
	if err != nil {
		return nil, err
	}
	if info.status = response.GetFs(); info.status == nil {
		return nil, pathError("stat", name, fs.ErrNotExist)
	}
	return info, nil
}

// ReadDir lists a directory, in order of name.
func (c *Client) ReadDir(name string) ([]*FileInfo, error) { return c.readDir(name, false) }

// LocateDir is ReadDir that also fetches each file's [FileInfo.Blocks], which is far cheaper than opening each.
func (c *Client) LocateDir(name string) ([]*FileInfo, error) { return c.readDir(name, true) }

func (c *Client) readDir(name string, locate bool) ([]*FileInfo, error) {
	var entries []*FileInfo
	for entry, err := range c.entries(name, "", locate) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b *FileInfo) int { return strings.Compare(a.path, b.path) }) // Apache compares signed bytes
	return entries, nil
}

// Entries yields a directory's entries after a name, or from the first if that is empty, in the server's order.
// It holds one page at a time, whatever the directory's size. An error ends it.
func (c *Client) Entries(name, after string) iter.Seq2[*FileInfo, error] {
	return c.entries(name, after, false)
}

func (c *Client) entries(name, after string, locate bool) iter.Seq2[*FileInfo, error] {
	return func(yield func(*FileInfo, error) bool) {
		for last := after; ; {
			page, more, err := c.readDirPage(name, last, locate)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if !more {
				return
			}
			last = page[len(page)-1].Name()
		}
	}
}

// readDirPage lists the next entries after a name. If there are more, it returns at least one.
func (c *Client) readDirPage(name, after string, locate bool) (page []*FileInfo, more bool, err error) {
	var dir string
	response, err := call(c, "readdir", name, hdfspb.GetListing, func(abs *string) *hdfspb.GetListingRequestProto {
		dir = *abs
		return &hdfspb.GetListingRequestProto{Src: abs, StartAfter: append([]byte{}, after...), NeedLocation: &locate}
	})
	if err != nil {
		return nil, false, err
	}
	listing := response.GetDirList()
	if listing == nil {
		return nil, false, pathError("readdir", name, fs.ErrNotExist)
	}
	for _, status := range listing.GetPartialListing() {
		child := string(status.GetPath())
		if child == "" { // a file lists as itself
			return nil, false, pathError("readdir", name, syscall.ENOTDIR)
		}
		if child == "." || child == ".." || path.Base(child) != child || child == "/" {
			return nil, false, pathError("readdir", name, errors.New("the server listed an impossible name"))
		}
		page = append(page, &FileInfo{path: path.Join(dir, child), status: status})
	}
	return page, len(page) > 0 && listing.GetRemainingEntries() > 0, nil
}

// Glob returns what fits a pattern, in order of path, and no error if nothing
// does. The syntax is Hadoop's: ?, *, [a-c], [^a], {a,b} and \c.
func (c *Client) Glob(pattern string) ([]*FileInfo, error) {
	rest, err := c.split(pattern)
	if err != nil {
		return nil, pathError("glob", pattern, err)
	}
	matches, err := glob.Expand(c, c.Abs("."), rest)
	var infos []*FileInfo
	for _, match := range matches {
		infos = append(infos, match.Info)
	}
	return infos, err
}

// Mkdir makes a directory whose parent exists. The permissions are before the
// umask, fs.permissions.umask-mode. As in HDFS, one that exists is no error.
func (c *Client) Mkdir(name string, perm fs.FileMode) error { return c.mkdirs(name, perm, false) }

// MkdirAll is Mkdir that also makes the missing parents.
func (c *Client) MkdirAll(name string, perm fs.FileMode) error { return c.mkdirs(name, perm, true) }

func (c *Client) mkdirs(name string, perm fs.FileMode, parents bool) error {
	masked, err := layout.Mask(perm, c.cluster.Settings)
	if err != nil {
		return pathError("mkdir", name, err)
	}
	response, err := call(c, "mkdir", name, hdfspb.Mkdirs, func(abs *string) *hdfspb.MkdirsRequestProto {
		return &hdfspb.MkdirsRequestProto{Src: abs, Masked: permissionProto(masked), Unmasked: permissionProto(perm), CreateParent: &parents}
	})
	if err == nil && !response.GetResult() {
		return pathError("mkdir", name, syscall.EIO)
	}
	return err
}

// Rename moves a file or a directory atomically. The new name must not exist, and its parent must.
func (c *Client) Rename(from, to string) error { return c.rename(from, to, false, false) }

// Replace is Rename that may take the place of a file, or of an empty directory.
func (c *Client) Replace(from, to string) error { return c.rename(from, to, true, false) }

// TrashRoot returns the user's trash directory. What is deleted goes under Current there, by its full path.
func (c *Client) TrashRoot() string { return c.Abs(".Trash") }

// RenameToTrash is Rename that also needs the right to delete all that it moves, since the trash is emptied by the superuser.
func (c *Client) RenameToTrash(from, to string) error { return c.rename(from, to, false, true) }

func (c *Client) rename(from, to string, overwrite, toTrash bool) error {
	target, err := c.resolve(to)
	if err != nil {
		return pathError("rename", to, err)
	}
	_, err = call(c, "rename", from, hdfspb.Rename2, func(abs *string) *hdfspb.Rename2RequestProto {
		return &hdfspb.Rename2RequestProto{Src: abs, Dst: &target, OverwriteDest: &overwrite, MoveToTrash: &toTrash}
	})
	return err
}

// Remove deletes a file or an empty directory, for good.
func (c *Client) Remove(name string) error {
	removed, err := c.remove(name, false)
	if err == nil && !removed {
		return pathError("remove", name, fs.ErrNotExist)
	}
	return err
}

// RemoveAll deletes a path and all under it, for good. A missing path is no error.
func (c *Client) RemoveAll(name string) error {
	_, err := c.remove(name, true)
	return err
}

func (c *Client) remove(name string, recursive bool) (bool, error) {
	if abs, err := c.resolve(name); err == nil && abs == "/" { // the server's answer would read as "missing"
		return false, pathError("remove", name, fs.ErrInvalid)
	}
	response, err := call(c, "remove", name, hdfspb.Delete, func(abs *string) *hdfspb.DeleteRequestProto {
		return &hdfspb.DeleteRequestProto{Src: abs, Recursive: &recursive}
	})
	return response.GetResult(), err
}

// Chmod sets the permissions and the sticky bit.
func (c *Client) Chmod(name string, mode fs.FileMode) error {
	_, err := call(c, "chmod", name, hdfspb.SetPermission, func(abs *string) *hdfspb.SetPermissionRequestProto {
		return &hdfspb.SetPermissionRequestProto{Src: abs, Permission: permissionProto(mode)}
	})
	return err
}

// Chown sets the owner and the group. An empty one is left as it is.
func (c *Client) Chown(name, owner, group string) error {
	_, err := call(c, "chown", name, hdfspb.SetOwner, func(abs *string) *hdfspb.SetOwnerRequestProto {
		request := &hdfspb.SetOwnerRequestProto{Src: abs}
		if owner != "" {
			request.Username = &owner
		}
		if group != "" {
			request.Groupname = &group
		}
		return request
	})
	return err
}

// Chtimes sets the access and modification times. A zero one is left as it is.
func (c *Client) Chtimes(name string, accessed, modified time.Time) error {
	millis := func(t time.Time) *uint64 {
		if t.IsZero() {
			return new(uint64(math.MaxUint64))
		}
		return new(uint64(t.UnixMilli()))
	}
	_, err := call(c, "chtimes", name, hdfspb.SetTimes, func(abs *string) *hdfspb.SetTimesRequestProto {
		return &hdfspb.SetTimesRequestProto{Src: abs, Atime: millis(accessed), Mtime: millis(modified)}
	})
	return err
}

// SetReplication sets how many replicas a file's blocks should have. The cluster gets there in the background.
func (c *Client) SetReplication(name string, replicas int) error {
	if replicas < 1 || replicas > math.MaxInt16 {
		return pathError("setrep", name, fmt.Errorf("%w: a replication of %d", fs.ErrInvalid, replicas))
	}
	response, err := call(c, "setrep", name, hdfspb.SetReplication, func(abs *string) *hdfspb.SetReplicationRequestProto {
		return &hdfspb.SetReplicationRequestProto{Src: abs, Replication: new(uint32(replicas))}
	})
	if err != nil || response.GetResult() {
		return err
	}
	if _, err := c.Stat(name); err != nil { // the server does not say why
		return err
	}
	return pathError("setrep", name, syscall.EISDIR)
}

// RecoverLease takes a file from its writer, and reports whether it is closed yet. Call it again until it is.
func (c *Client) RecoverLease(name string) (closed bool, err error) {
	response, err := call(c, "recoverlease", name, hdfspb.RecoverLease, func(abs *string) *hdfspb.RecoverLeaseRequestProto {
		return &hdfspb.RecoverLeaseRequestProto{Src: abs, ClientName: &c.name}
	})
	return response.GetResult(), err
}

// IsClosed reports whether a file has no writer, so that its length is final.
func (c *Client) IsClosed(name string) (bool, error) {
	response, err := call(c, "isclosed", name, hdfspb.IsFileClosed, func(abs *string) *hdfspb.IsFileClosedRequestProto {
		return &hdfspb.IsFileClosedRequestProto{Src: abs}
	})
	return response.GetResult(), err
}
