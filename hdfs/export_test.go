package hdfs

// FireTimers does now what an idle writer does every so often.
func (w *Writer) FireTimers() {
	if w.block != nil {
		w.block.pipeline.beat()
	}
	w.client.renewLease()
}
