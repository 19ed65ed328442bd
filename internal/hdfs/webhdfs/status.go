package webhdfs

import (
	"encoding/json"
	"strconv"
	"strings"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func (r *request) stat(path string) (*pb.HdfsFileStatusProto, error) {
	response, err := call(r, pb.GetFileInfo, &pb.GetFileInfoRequestProto{Src: &path})
	if err == nil && response.Fs == nil {
		err = rpc.Errorf(classNotFound, "File does not exist: %s", path)
	}
	return response.GetFs(), err
}

func getFileStatus(r *request) (any, error) {
	status, err := r.stat(r.path)
	if err != nil {
		return nil, err
	}
	return encoded(append(appendStatus(append(make([]byte, 0, 320), `{"FileStatus":`...), status), '}')), nil
}

func (r *request) list(path string, after []byte) (*pb.DirectoryListingProto, error) {
	response, err := call(r, pb.GetListing, &pb.GetListingRequestProto{Src: &path, StartAfter: append([]byte{}, after...), NeedLocation: new(false)})
	if err == nil && response.DirList == nil {
		err = rpc.Errorf(classNotFound, "File %s does not exist.", path)
	}
	return response.GetDirList(), err
}

// eachPage visits a directory's entries, a page at a time.
func (r *request) eachPage(path string, visit func(page []*pb.HdfsFileStatusProto) error) error {
	for after := []byte(nil); ; {
		listing, err := r.list(path, after)
		if err != nil {
			return err
		}
		page := listing.GetPartialListing()
		if err := visit(page); err != nil || len(page) == 0 || listing.GetRemainingEntries() == 0 {
			return err
		}
		after = page[len(page)-1].GetPath()
	}
}

const listingStart = `{"FileStatuses":{"FileStatus":[`

// listStatus holds one page in memory, whatever the directory's size.
func listStatus(r *request) (any, error) {
	buf, begun := []byte(listingStart), false
	err := r.eachPage(r.path, func(page []*pb.HdfsFileStatusProto) error {
		if begun && len(page) > 0 {
			buf = append(buf, ',')
		}
		r.w.Header().Set("Content-Type", jsonType)
		buf, begun = appendStatuses(buf, page), true
		_, err := r.w.Write(buf)
		buf = buf[:0]
		return err
	})
	if err == nil {
		_, err = r.w.Write([]byte("\n]}}\n"))
	}
	if err != nil && begun {
		breakOff()
	}
	return answered{}, err
}

func listStatusBatch(r *request) (any, error) {
	listing, err := r.list(r.path, []byte(r.Get("startafter")))
	buf := appendStatuses([]byte(`{"DirectoryListing":{"partialListing":`+listingStart), listing.GetPartialListing())
	return encoded(append(appendNumber(buf, `]}},"remainingEntries":`, int64(listing.GetRemainingEntries())), "}}"...)), err
}

func appendStatuses(buf []byte, page []*pb.HdfsFileStatusProto) []byte {
	for i, status := range page {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = appendStatus(append(buf, '\n'), status)
	}
	return buf
}

// appendStatus is written out because a listing spends most of its time here.
func appendStatus(buf []byte, s *pb.HdfsFileStatusProto) []byte {
	buf = appendNumber(buf, `{"accessTime":`, int64(s.GetAccessTime()))
	if s.GetFlags()&uint32(pb.HdfsFileStatusProto_HAS_ACL) != 0 {
		buf = append(buf, `,"aclBit":true`...)
	}
	buf = appendNumber(buf, `,"blockSize":`, int64(s.GetBlocksize()))
	buf = appendNumber(buf, `,"childrenNum":`, int64(s.GetChildrenNum()))
	buf = appendNumber(buf, `,"fileId":`, int64(s.GetFileId()))
	buf = appendText(buf, `,"group":`, s.GetGroup())
	buf = appendNumber(buf, `,"length":`, int64(s.GetLength()))
	buf = appendNumber(buf, `,"modificationTime":`, int64(s.GetModificationTime()))
	buf = appendText(buf, `,"owner":`, s.GetOwner())
	buf = appendText(buf, `,"pathSuffix":`, string(s.GetPath()))
	buf = appendText(buf, `,"permission":`, octal(s.GetPermission()))
	buf = appendNumber(buf, `,"replication":`, int64(s.GetBlockReplication()))
	buf = appendNumber(buf, `,"storagePolicy":`, int64(s.GetStoragePolicy()))
	if isDir(s) {
		return append(buf, `,"type":"DIRECTORY"}`...)
	}
	return append(buf, `,"type":"FILE"}`...)
}

func isDir(s *pb.HdfsFileStatusProto) bool { return s.GetFileType() == pb.HdfsFileStatusProto_IS_DIR }

func octal(p *pb.FsPermissionProto) string { return strconv.FormatUint(uint64(p.GetPerm()&0o1777), 8) }

func appendNumber(buf []byte, key string, n int64) []byte {
	return strconv.AppendInt(append(buf, key...), n, 10)
}

func appendText(buf []byte, key, text string) []byte {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		quoted, _ := json.Marshal(text) // a string always encodes
		return append(append(buf, key...), quoted...)
	}
	return append(append(append(append(buf, key...), '"'), text...), '"')
}
