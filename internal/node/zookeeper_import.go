package node

import "github.com/hyrax-data/hyrax/internal/zookeeper"

// serveImport is for administrators only, since an import passes every ACL and ends every session.
func (n *Node) serveImport() {
	zookeeper.ImportMethod.Handle(n.clients, forAdministrators(n.zookeeper.TakeImportStep))
}
