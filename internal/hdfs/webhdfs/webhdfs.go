// Package webhdfs serves Hadoop's REST interface to HDFS, as a client of this node's NameNode.
//
// Invariants:
//   - Nothing is done for a request before its caller is known, and all is done as that caller.
//   - A redirect goes back to the address that the client used.
//   - A response that is cut short is broken off, and an upload that is cut short is undone.
package webhdfs

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/web"
)

// Prefix starts the path of every request.
const Prefix = "/webhdfs/v1"

// Handler serves the requests of a web.Server.
type Handler struct {
	// NameNode and Client act in this process, for one caller.
	NameNode func(rpc.Call) rpc.Caller
	Client   func(rpc.Call, conf.Settings) *hdfs.Client
}

// An operation returns what to send as JSON, nil for an empty body, or answered.
type operation func(*request) (any, error)

// answered is the result of an operation that has written its own response.
type answered struct{}

// operations are by method and name. Those of Hadoop's that Hyrax has no use for are nil.
var operations = map[string]map[string]operation{
	http.MethodGet: {
		"OPEN": open, "GETFILECHECKSUM": getFileChecksum,
		"GETFILESTATUS": getFileStatus, "GETFILELINKSTATUS": getFileStatus, "LISTSTATUS": listStatus, "LISTSTATUS_BATCH": listStatusBatch,
		"GETCONTENTSUMMARY": getContentSummary, "GETQUOTAUSAGE": getQuotaUsage,
		"GETFILEBLOCKLOCATIONS": getFileBlockLocations, "GET_BLOCK_LOCATIONS": getLocatedBlocks,
		"GETACLSTATUS": getACLStatus, "CHECKACCESS": checkAccess, "GETXATTRS": getXAttrs, "LISTXATTRS": listXAttrs,
		"GETHOMEDIRECTORY": getHomeDirectory, "GETTRASHROOT": getTrashRoot, "GETTRASHROOTS": getTrashRoots,
		"GETSERVERDEFAULTS": getServerDefaults, "GETSTATUS": getStatus, "GETDELEGATIONTOKEN": getDelegationToken,
		"GETSTORAGEPOLICY": getStoragePolicy, "GETALLSTORAGEPOLICY": getAllStoragePolicies, "GETECPOLICY": getECPolicy,
		"GETSNAPSHOTDIFF": nil, "GETSNAPSHOTDIFFLISTING": nil, "GETSNAPSHOTTABLEDIRECTORYLIST": nil, "GETSNAPSHOTLIST": nil,
		"GETLINKTARGET": nil, "GETECPOLICIES": nil, "GETECCODECS": nil,
	},
	http.MethodPut: {
		"CREATE": create, "MKDIRS": mkdirs, "RENAME": rename,
		"SETREPLICATION": setReplication, "SETOWNER": setOwner, "SETPERMISSION": setPermission, "SETTIMES": setTimes, "SETQUOTA": setQuota,
		"SETACL": changeACL((*hdfs.Client).SetACL, true), "MODIFYACLENTRIES": changeACL((*hdfs.Client).ModifyACL, true),
		"REMOVEACLENTRIES": changeACL((*hdfs.Client).RemoveACLEntries, false), "REMOVEDEFAULTACL": removeDefaultACL, "REMOVEACL": removeACL,
		"SETXATTR": setXAttr, "REMOVEXATTR": removeXAttr,
		"CREATESYMLINK": nil, "RENEWDELEGATIONTOKEN": nil, "CANCELDELEGATIONTOKEN": nil,
		"ALLOWSNAPSHOT": nil, "DISALLOWSNAPSHOT": nil, "CREATESNAPSHOT": nil, "RENAMESNAPSHOT": nil,
		"SETSTORAGEPOLICY": nil, "SATISFYSTORAGEPOLICY": nil, "SETQUOTABYSTORAGETYPE": nil,
		"ENABLEECPOLICY": nil, "DISABLEECPOLICY": nil, "SETECPOLICY": nil,
	},
	http.MethodPost:   {"APPEND": appendTo, "CONCAT": concat, "TRUNCATE": truncate, "UNSETSTORAGEPOLICY": nil, "UNSETECPOLICY": nil},
	http.MethodDelete: {"DELETE": remove, "DELETESNAPSHOT": nil},
}

// A request is one operation under way.
type request struct {
	parameters
	handler *Handler
	w       http.ResponseWriter
	http    *http.Request
	ctx     context.Context
	call    rpc.Call
	path    string
	opened  *hdfs.Client
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.serve(w, r, dispatch) }

func (h *Handler) serve(w http.ResponseWriter, httpRequest *http.Request, op operation) {
	r := &request{handler: h, w: w, http: httpRequest, ctx: httpRequest.Context()}
	defer func() {
		if r.opened != nil {
			_ = r.opened.Close() // it has no connections of its own
		}
	}()
	var result any
	err := r.authenticate()
	if err == nil {
		result, err = op(r)
	}
	if err != nil {
		WriteError(w, err)
	} else if result == nil {
		w.Header().Set("Content-Type", bytesType)
	} else if _, done := result.(answered); !done {
		writeJSON(w, http.StatusOK, result)
	}
}

func (r *request) authenticate() (err error) {
	if r.Query, err = web.ParseQuery(r.http.URL.RawQuery); err != nil {
		return rpc.Errorf(classArgument, "%v", err)
	}
	r.call, err = web.Authenticate(r.http, r.Credentials())
	return err
}

func dispatch(r *request) (any, error) {
	r.op = strings.ToUpper(r.Get("op"))
	op, known := operations[r.http.Method][r.op]
	if !known {
		return nil, rpc.Errorf(classArgument, "Invalid value for webhdfs parameter \"op\": %.20s has no operation %.50q", r.http.Method, r.op)
	} else if op == nil {
		return nil, rpc.Errorf(classUnsupported, "op=%s is not supported by Hyrax", r.op)
	}
	if r.path = r.clean("/" + strings.TrimPrefix(r.http.URL.Path, Prefix)); r.err != nil {
		return nil, r.err
	}
	return op(r)
}

// clean drops doubled and final slashes. As in HDFS, a path cannot climb.
func (p *parameters) clean(name string) string {
	if !path.IsAbs(name) {
		p.fail(rpc.Errorf(classArgument, "the path %.300q is not absolute", name))
	} else if strings.Contains(name, "/.") && slices.ContainsFunc(strings.Split(name, "/"), func(s string) bool { return s == "." || s == ".." }) {
		p.fail(rpc.Errorf(classInvalidPath, "Invalid path name %.300s", name))
	}
	return path.Clean(name)
}

// call makes a request of the NameNode, unless a parameter was bad.
func call[Req, Resp any](r *request, method rpc.Method[Req, Resp], message *Req) (*Resp, error) {
	if r.err != nil {
		return nil, r.err
	}
	return method.Call(r.ctx, r.handler.NameNode(r.call), message)
}

// client reaches the DataNodes as this node does, not as the caller would.
func (r *request) client() *hdfs.Client { return r.clientWith(nil) }

func (r *request) clientWith(settings conf.Settings) *hdfs.Client {
	if r.opened == nil {
		r.opened = r.handler.Client(rpc.Call{Principal: r.call.Principal}, settings).WithContext(r.ctx)
	}
	return r.opened
}
