package webhdfs

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	jsonType  = "application/json"
	bytesType = "application/octet-stream"

	classArgument       = "java.lang.IllegalArgumentException"
	classHadoopArgument = "org.apache.hadoop.HadoopIllegalArgumentException"
	classUnsupported    = "java.lang.UnsupportedOperationException"
	classNotFound       = "java.io.FileNotFoundException"
	classEOF            = "java.io.EOFException"
	classInvalidPath    = "org.apache.hadoop.fs.InvalidPathException"
)

// object is a JSON object. Its keys are sorted, as Apache's are.
type object = map[string]any

// encoded is JSON that is ready to send.
type encoded []byte

func writeJSON(w http.ResponseWriter, status int, value any) {
	body, ready := value.(encoded)
	if !ready {
		body, _ = json.Marshal(value) // plain data always encodes
	}
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // there is nobody left to tell
}

// WriteError answers with an error as Apache's RemoteException.
func WriteError(w http.ResponseWriter, err error) {
	class, message := classify(err)
	status := http.StatusForbidden // every IOException
	switch class {
	case classNotFound:
		status = http.StatusNotFound
	case classArgument, classUnsupported, classInvalidPath, classHadoopArgument:
		status = http.StatusBadRequest
	case "org.apache.hadoop.ipc.RpcServerException":
		status = http.StatusInternalServerError
	}
	name := class[strings.LastIndexAny(class, ".$")+1:]
	writeJSON(w, status, object{"RemoteException": object{"exception": name, "javaClassName": class, "message": message}})
}

func classify(err error) (class, message string) {
	if remote, ok := errors.AsType[*rpc.RemoteError](err); ok {
		if remote.Class == rpc.ClassNoSuchMethod {
			return classUnsupported, remote.Message
		}
		return remote.Class, remote.Message
	}
	_, denied := errors.AsType[*auth.DeniedError](err)
	switch class = rpc.ClassIO; {
	case denied:
		class = rpc.ClassAccessControl
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EISDIR):
		class = classNotFound
	case errors.Is(err, fs.ErrInvalid):
		class = classHadoopArgument
	case errors.Is(err, errors.ErrUnsupported):
		class = classUnsupported
	}
	return class, err.Error()
}

// breakOff ends a response that has begun and cannot be finished, so that the client sees an error.
func breakOff() { panic(http.ErrAbortHandler) }
