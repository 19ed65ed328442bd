package blockstore

import "github.com/cockroachdb/pebble/v2/vfs"

// OwnerOf returns whose replicas one of Config.Disks holds. It writes nothing, and leaves a disk that cannot be read for Open to report.
func OwnerOf(disk vfs.FS, dir string) (owner Owner, owned bool) {
	owned = readNote(disk, disk.PathJoin(dir, ownerFile), &owner) == nil
	return owner, owned
}
