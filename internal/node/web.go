package node

import "context"

func (n *Node) startWeb(context.Context) error { return nil }
