// Package rest serves YARN's /ws/v1/cluster as Apache's JSON, as a client of the resource manager.
//
// Nothing is done for a request before its caller is known, and all is done as that caller.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/web"
	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Prefix starts the path of every request, except those for the page that clients use to find a manager.
const Prefix = "/ws/v1/cluster"

const (
	maxBody    = 4 << 20
	authCookie = "hadoop.auth"

	classBadRequest = "org.apache.hadoop.yarn.webapp.BadRequestException"
	classNotFound   = "org.apache.hadoop.yarn.webapp.NotFoundException"
)

// Handler serves the requests of a web.Server.
type Handler struct {
	// Caller reaches yarnpb's client and native protocols for one caller.
	Caller func(rpc.Call) rpc.Caller
}

type object = map[string]any

// An operation returns what to send as JSON, or nil if it has answered.
type operation func(*request) (object, error)

type request struct {
	w     http.ResponseWriter
	http  *http.Request
	ctx   context.Context
	query web.Query
	rm    rpc.Caller
	err   error // the first bad parameter, which stops any call
}

type requestKey struct{}

var routes = func() *http.ServeMux {
	const app, attempt = "/apps/{app}", "/apps/{app}/appattempts/{attempt}"
	mux := http.NewServeMux()
	for route, op := range map[string]operation{
		"GET ": info, "GET /info": info, "GET /metrics": metrics, "GET /scheduler": schedulerInfo,
		"GET /nodes": listNodes, "GET /nodes/{node}": getNode,
		"GET /apps": listApps, "GET /appstatistics": appStatistics, "GET " + app: getApp,
		"POST /apps/new-application": newApplication, "POST /apps": submit,
		"GET " + app + "/state": getState, "PUT " + app + "/state": putState,
		"GET " + app + "/queue": getQueue, "PUT " + app + "/queue": putQueue,
		"GET " + app + "/priority": getPriority, "PUT " + app + "/priority": putPriority,
		"GET " + app + "/timeouts":    getTimeouts,
		"GET " + app + "/appattempts": listAttempts, "GET " + attempt: getAttempt,
		"GET " + attempt + "/containers": listContainers, "GET " + attempt + "/containers/{container}": getContainer,
	} {
		mux.Handle(strings.Replace(route, " ", " "+Prefix, 1), op)
	}
	mux.Handle("GET /{$}", operation(page))
	mux.Handle("GET /cluster", operation(page))
	mux.Handle("/", operation(func(r *request) (object, error) {
		return nil, rpc.Errorf(classNotFound, "Hyrax does not serve %.20s %.200s", r.http.Method, r.http.URL.Path)
	}))
	return mux
}()

func (h *Handler) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	query, err := web.ParseQuery(httpRequest.URL.RawQuery)
	if err != nil {
		writeError(w, rpc.Errorf(classBadRequest, "%v", err))
		return
	}
	caller, err := authenticate(w, httpRequest, query.Credentials())
	if err != nil {
		writeError(w, err)
		return
	}
	r := &request{w: w, ctx: httpRequest.Context(), query: query, rm: h.Caller(caller)}
	routed := httpRequest.Clone(context.WithValue(r.ctx, requestKey{}, r))
	routed.URL.Path, routed.URL.RawPath = path.Clean("/"+routed.URL.Path), "" // Apache takes doubled and final slashes
	routes.ServeHTTP(w, routed)
}

// authenticate keeps user.name in Hadoop's cookie, which some clients insist on. The cookie only repeats
// the claim, and is checked as user.name is each time, so it needs no signature.
func authenticate(w http.ResponseWriter, r *http.Request, credentials web.Credentials) (rpc.Call, error) {
	named := credentials.User != ""
	if cookie, err := r.Cookie(authCookie); err == nil && !named && credentials.Token == "" {
		fields, _ := url.ParseQuery(cookie.Value) // a bad one names nobody
		credentials.User = fields.Get("u")
	}
	caller, err := web.Authenticate(r, credentials)
	if err == nil && named {
		http.SetCookie(w, &http.Cookie{Name: authCookie, Value: "u=" + url.QueryEscape(credentials.User), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
	}
	return caller, err
}

func (op operation) ServeHTTP(w http.ResponseWriter, routed *http.Request) {
	r := routed.Context().Value(requestKey{}).(*request)
	r.http = routed
	if result, err := op(r); err != nil {
		writeError(w, err)
	} else if result != nil {
		writeJSON(w, http.StatusOK, result)
	}
}

func writeJSON(w http.ResponseWriter, status int, value object) {
	body, _ := json.Marshal(value) // plain data always encodes
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // there is nobody left to tell
}

func writeError(w http.ResponseWriter, err error) {
	class, message, status := rpc.ClassIO, err.Error(), http.StatusInternalServerError
	if remote, ok := errors.AsType[*rpc.RemoteError](err); ok {
		class, message = remote.Class, remote.Message
	} else if _, denied := errors.AsType[*auth.DeniedError](err); denied {
		class = rpc.ClassAccessControl
	}
	switch class {
	case classNotFound, yarnpb.ClassAppNotFound, yarnpb.ClassAttemptNotFound, yarnpb.ClassContainerNotFound:
		class, status = classNotFound, http.StatusNotFound
	case classBadRequest, yarnpb.ClassYarn, yarnpb.ClassInvalidResourceRequest:
		class, status = classBadRequest, http.StatusBadRequest
	case rpc.ClassAccessControl:
		status = http.StatusForbidden
	case rpc.ClassStandby, rpc.ClassRetriable:
		status = http.StatusServiceUnavailable
	}
	name := class[strings.LastIndex(class, ".")+1:]
	writeJSON(w, status, object{"RemoteException": object{"exception": name, "javaClassName": class, "message": message}})
}

// call makes a request of the manager, unless a parameter was bad.
func call[Req, Resp any](r *request, method rpc.Method[Req, Resp], message *Req) (*Resp, error) {
	if r.err != nil {
		return nil, r.err
	}
	return method.Call(r.ctx, r.rm, message)
}

func (r *request) fail(format string, args ...any) {
	if r.err == nil {
		r.err = rpc.Errorf(classBadRequest, format, args...)
	}
}

// list takes a parameter that may be repeated, or hold commas.
func (r *request) list(parameters ...string) (items []string) {
	for _, name := range parameters {
		for _, value := range r.query.All(strings.ToLower(name)) {
			items = append(items, conf.SplitList(value)...)
		}
	}
	return items
}

func (r *request) number(name string, least int64) *int64 {
	text := r.query.Get(strings.ToLower(name))
	if text == "" {
		return nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < least {
		r.fail("%s is %.40q, but must be a whole number, %d or more", name, text, least)
	}
	return &value
}

func parseNames[E names.Enum](r *request, what string, list ...string) []E {
	values, unknown := names.ParseSet[E](list)
	if len(values) == 0 && len(list) > 0 {
		r.fail("Invalid %s %.40q specified. It should be one of [%s]", what, unknown, names.Join(names.All[E](), ", "))
	}
	return values
}

func parseName[E names.Enum](r *request, what, name string) *E {
	if values := parseNames[E](r, what, name); len(values) > 0 {
		return &values[0]
	}
	return nil
}

func (r *request) decode(into any) {
	if strings.Contains(r.http.Header.Get("Content-Type"), "xml") {
		r.fail("XML is not supported: send JSON, with Content-Type: application/json")
	}
	if err := json.NewDecoder(http.MaxBytesReader(r.w, r.http.Body, maxBody)).Decode(into); err != nil {
		r.fail("the body must be a JSON object of at most %d MiB: %v", maxBody>>20, err)
	}
}

// page is what clients fetch to learn whether a manager answers here.
func page(r *request) (object, error) {
	overview, err := call(r, yarnpb.Overview, &struct{}{})
	if err == nil {
		r.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(r.w, "Hyrax's resource manager. Running applications: %d. In use: %v of %v.\nThe REST API is at %s.\n",
			overview.Apps[yarnpb.YarnApplicationStateProto_RUNNING], overview.Queues.Used, overview.Capacity, Prefix)
	}
	return nil, err
}
