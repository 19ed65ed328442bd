package fsck

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// Serve answers the request that Apache's fsck makes at /fsck. The caller has made the session for the user named by the parameter ugi.
func Serve(w http.ResponseWriter, r *http.Request, session Session) {
	query := r.URL.Query()
	options := Options{Path: cmp.Or(query.Get("path"), "/"), Flags: map[string]bool{}, BlockIDs: strings.Fields(query.Get("blockId"))}
	for name := range query {
		switch name {
		case "ugi", "user.name", "delegation", "path", "blockId", "startblockafter":
		default:
			options.Flags[strings.ToLower(name)] = true
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !options.Flags["listcorruptfileblocks"] {
		_, _ = Check(r.Context(), w, session, options) // the report has the outcome
		return
	}
	if err := ListCorrupt(r.Context(), session, options, func(line string) { fmt.Fprintln(w, line) }); err != nil {
		fmt.Fprintf(w, "Fsck FAILED: %v\n", err) // the client shows any line that it does not know, and fails
	}
	fmt.Fprintln(w, "The filesystem under path has no more CORRUPT files") // or the client would ask for another page
}
