// Package compat runs stock clients against the built hyrax binary, in a network namespace of its own.
// It needs Linux, Java 25, Maven 3.10, Python 3.15 and iproute2:
//
//	go test -tags compat -short ./compat       # the quick part
//	go test -tags compat -timeout 1h ./compat  # at full size
package compat
