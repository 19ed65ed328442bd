package node

import "context"

func (n *Node) startDataflow(context.Context) error { return nil }
