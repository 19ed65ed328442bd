// Package hdfspb holds the generated messages of HDFS's protocols, and the
// method descriptors that client and server share.
package hdfspb
