// Package rpc speaks Hadoop RPC version 9, as a server and as a client. It carries Apache's
// protocols and Hyrax's own, so authentication, limits and retries are written once.
//
// A connection opens with seven bytes, and then carries frames in both directions:
//
//	"hrpc" | 9 | service class | 0 (plain) or 0xDF (SASL)
//
//	frame:    length (4 bytes) | part | part ...      part: varint length | bytes
//	call:     RpcRequestHeaderProto | RequestHeaderProto | request
//	reply:    RpcResponseHeaderProto | response, on success only
//
// Replies may come in any order. Negative call ids mark the frames of the opening handshake.
package rpc
