package webhdfs

import (
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	// javaHeader marks the requests of Apache's client, which opens a file before it knows where it will read.
	javaHeader = "X-Hadoop-Accept-EZ"
	// javaDirect is the most that is sent to that client without a redirect, since it may never read it.
	javaDirect = 64 << 10
)

// secondStep reports whether the request has followed a redirect. The parameter is HttpFS's.
func (r *request) secondStep() bool { return r.boolean("data", false) }

// redirect sends the client back here, by the address that it used.
func (r *request) redirect() (any, error) {
	inBody := r.boolean("noredirect", false)
	if r.err != nil {
		return nil, r.err
	}
	location := url.URL{Scheme: "http", Host: r.http.Host, Path: Prefix + r.path, RawQuery: r.Encode("noredirect", "data") + "&data=true"}
	if location.Host == "" {
		location.Host = r.call.Local.String()
	}
	if r.http.Header.Get("X-Forwarded-Proto") == "https" {
		location.Scheme = "https"
	}
	if inBody {
		return object{"Location": location.String()}, nil
	}
	r.w.Header().Set("Location", location.String())
	r.w.Header().Set("Content-Type", bytesType)
	r.w.WriteHeader(http.StatusTemporaryRedirect)
	return answered{}, nil
}

func open(r *request) (any, error) {
	offset, length, second, indirect := r.number("offset", 0, 0), r.number("length", math.MaxInt64, 0), r.secondStep(), r.boolean("noredirect", false)
	if r.err != nil {
		return nil, r.err
	}
	f, err := r.client().Open(r.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, rpc.Errorf(classNotFound, "Path is not a file: %s", r.path)
	} else if offset > f.Size() {
		return nil, rpc.Errorf(classEOF, "Offset=%d out of the range [0, %d); OPEN, path=%s", offset, f.Size(), r.path)
	}
	length = min(length, f.Size()-offset)
	if !second && (indirect || length > javaDirect && r.http.Header.Get(javaHeader) != "") {
		return r.redirect()
	}
	return answered{}, r.send(f, offset, length)
}

// send returns an error only if nothing has been sent.
func (r *request) send(f *hdfs.File, offset, length int64) error {
	buf := transfer.GetBuffer(int(min(length, transfer.BufferSize)))
	defer transfer.PutBuffer(buf)
	var source io.Reader = f
	if length == int64(len(buf)) { // ReadAt asks the node for no more than the range
		source = io.NewSectionReader(f, offset, length)
	}
	for left := length; left > 0; {
		n, err := io.ReadFull(source, buf[:min(left, int64(len(buf)))])
		if left == length {
			if err != nil {
				return err
			}
			r.w.Header().Set("Content-Type", bytesType)
			r.w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
		}
		if left -= int64(n); err == nil {
			_, err = r.w.Write(buf[:n])
		}
		if err != nil {
			breakOff()
		}
	}
	return nil
}

func getFileChecksum(r *request) (any, error) {
	if !r.secondStep() && r.boolean("noredirect", false) || r.err != nil {
		return r.redirect()
	}
	sum, err := r.client().Checksum(r.path)
	padded := append(sum.Bytes, 0, 0, 0, 0) //nolint:gocritic // Apache sends all of a buffer of 32 bytes, and clients compare the text
	return object{"FileChecksum": object{"algorithm": sum.Algorithm, "bytes": hex.EncodeToString(padded), "length": len(sum.Bytes)}}, err
}

func create(r *request) (any, error) {
	mode := r.mode("permission", fileMode)
	unmasked := mode | r.mode("unmaskedpermission", 0)
	// Every block is synced, and the other flags are hints.
	flags := r.flags("createflag", "CREATE", "OVERWRITE", "APPEND", "NEW_BLOCK",
		"SYNC_BLOCK", "LAZY_PERSIST", "NO_LOCAL_WRITE", "NO_LOCAL_RACK", "IGNORE_CLIENT_LOCALITY", "SHOULD_REPLICATE")
	options := hdfs.CreateOptions{
		Overwrite: r.boolean("overwrite", false) || slices.Contains(flags, "OVERWRITE"), NoParents: !r.boolean("createparent", true),
		Perm: fs.FileMode(unmasked).Perm(), BlockSize: r.number("blocksize", 0, 1), Replication: r.replication(),
	}
	appending := slices.Contains(flags, "APPEND")
	if appending && options.Overwrite {
		r.invalid("createflag", "possible: it has both APPEND and OVERWRITE")
	}
	if !r.secondStep() || r.err != nil {
		return r.redirect()
	}
	client := r.clientWith(conf.Settings{"fs.permissions.umask-mode": fmt.Sprintf("%03o", 0o777&^mode)})
	if mayCreate := len(flags) == 0 || slices.Contains(flags, "CREATE"); appending || !mayCreate {
		if _, err := r.stat(r.path); err == nil && appending {
			return r.created(r.extend(hdfs.AppendOptions{NewBlock: slices.Contains(flags, "NEW_BLOCK")}))
		} else if err != nil && (!mayCreate || rpc.ClassOf(err) != classNotFound) {
			return nil, err
		}
	}
	w, err := client.CreateWith(r.path, options)
	if err != nil {
		return nil, err
	}
	return r.created(r.upload(w))
}

func (r *request) created(err error) (any, error) {
	if err == nil {
		r.w.Header().Set("Location", (&url.URL{Scheme: "hdfs", Host: locate.Nameservice, Path: r.path}).String())
		r.w.WriteHeader(http.StatusCreated)
	}
	return answered{}, err
}

func appendTo(r *request) (any, error) {
	if r.secondStep() {
		return nil, r.extend(hdfs.AppendOptions{})
	}
	if _, err := r.stat(r.path); err != nil {
		return nil, err
	}
	return r.redirect()
}

func (r *request) extend(options hdfs.AppendOptions) error {
	w, err := r.client().AppendWith(r.path, options)
	if err != nil {
		return err
	}
	return r.upload(w)
}

// upload writes the request's body, or none of it.
func (r *request) upload(w *hdfs.Writer) error {
	_, err := w.ReadFrom(r.http.Body)
	if err == nil {
		err = w.Close()
	}
	if err == nil {
		return nil
	}
	if undoErr := w.Discard(); undoErr != nil {
		class, message := classify(err)
		return rpc.Errorf(class, "%s. A part of the upload may remain: %v", message, undoErr)
	}
	return err
}
