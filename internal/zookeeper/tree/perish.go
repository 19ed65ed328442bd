package tree

// spent reports whether a container or a node with a TTL has come to its end.
func (n *Node) spent(now int64) bool {
	return n.Children == 0 && (n.Lifetime == Container && n.Creates != 0 || n.Lifetime == Timed && now-n.Mtime > n.Owner)
}

// Spent returns the first few paths after one that Perish would delete at a time.
func (v *View) Spent(now int64, after string, limit int) (paths []string) {
	var n Node
	v.Reader.Scan([]byte{perishableSpace}, []byte(string(perishableSpace)+after+"\x00"), func(key, _ []byte) bool {
		if path := string(key[1:]); v.Load(path, &n) && n.spent(now) {
			paths = append(paths, path)
		}
		return len(paths) < limit
	})
	return paths
}

// Perish deletes a container or a node with a TTL, if it has come to its end.
func (t *Tx) Perish(path string) {
	if t.Load(path, &t.node) && t.node.spent(t.now) {
		t.totals.Zxid++
		t.remove(path, &t.node)
	}
}
