package localize

import (
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Resource is a file or a directory as it was at one time, and what to make of it.
type Resource struct {
	local      bool // on the node's disk, not in HDFS
	path       string
	timestamp  int64
	kind       yarnpb.LocalResourceTypeProto
	visibility yarnpb.LocalResourceVisibilityProto
	pattern    string
}

func (r Resource) String() string {
	if r.local {
		return "file:" + r.path
	}
	return "hdfs:" + r.path
}

// Parse checks a launch context's resource.
func (c *Cache) Parse(given *yarnpb.LocalResourceProto) (Resource, error) {
	url := given.GetResource()
	if url == nil || given.Type == nil || given.Visibility == nil || !path.IsAbs(url.GetFile()) || path.Clean(url.GetFile()) == "/" {
		return Resource{}, fmt.Errorf("give it a type, a visibility and a URL with an absolute path, not %q", url.GetFile())
	}
	r := Resource{path: path.Clean(url.GetFile()), timestamp: given.GetTimestamp(), kind: given.GetType(), visibility: given.GetVisibility()}
	authority := url.GetHost()
	if url.GetPort() > 0 {
		authority = net.JoinHostPort(strings.Trim(authority, "[]"), strconv.Itoa(int(url.GetPort())))
	}
	switch scheme := strings.ToLower(url.GetScheme()); {
	case scheme == "file":
		if r.local = true; r.visibility == yarnpb.LocalResourceVisibilityProto_PUBLIC {
			r.visibility = yarnpb.LocalResourceVisibilityProto_PRIVATE // so nobody has to judge who else could read it
		}
	case scheme != "hdfs" && scheme != "" || authority != "" && !c.config.IsOurs(authority):
		return Resource{}, fmt.Errorf("nodes read only this cluster's HDFS and file: URLs, not %s://%s. Copy %s to this cluster", scheme, authority, r.path)
	}
	if r.kind == yarnpb.LocalResourceTypeProto_PATTERN {
		r.pattern = given.GetPattern()
	}
	_, err := r.keep()
	return r, err
}

func (r Resource) keepsJar() bool {
	return r.kind == yarnpb.LocalResourceTypeProto_PATTERN && strings.HasSuffix(strings.ToLower(r.path), ".jar")
}

// keep returns which entries to unpack, or nil for all.
func (r Resource) keep() (func(string) bool, error) {
	if r.pattern == "" || !r.keepsJar() {
		return nil, nil
	}
	pattern, err := java.CompileRegex(`\A(?:` + r.pattern + `)\z`)
	if err != nil {
		return nil, fmt.Errorf("its pattern cannot be used: %w", err)
	}
	return pattern.Matches, nil
}
