// Package rpcpb holds the generated headers of Hadoop RPC.
package rpcpb
