package acl

import "io/fs"

// Sticky is where HDFS and chmod keep the sticky bit. Go keeps it elsewhere.
const Sticky = 0o1000

// Bits returns a mode's permissions and sticky bit, as HDFS keeps them.
func Bits(mode fs.FileMode) uint32 {
	if mode&fs.ModeSticky != 0 {
		return uint32(mode.Perm()) | Sticky
	}
	return uint32(mode.Perm())
}

// FileMode reverses Bits.
func FileMode(bits uint32) fs.FileMode {
	if bits&Sticky != 0 {
		return fs.FileMode(bits).Perm() | fs.ModeSticky
	}
	return fs.FileMode(bits).Perm()
}
