package node

import "context"

func (n *Node) startTrash(context.Context) error { return nil }
