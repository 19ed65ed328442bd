package node

import "context"

func (n *Node) startHDFS(context.Context) error { return nil }
