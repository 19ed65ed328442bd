package task

// Relay names the one operator that every executor has. It passes on its Work, if it has any, and
// then the batches of its inputs, dealing them out among its partitions in turn.
const Relay = "relay"

func relay(c *Context) error {
	next := 0
	pass := func(batch []byte) error {
		if c.Output == nil {
			return nil
		}
		next++
		return c.Output.Write((next-1)%c.Output.Partitions(), batch)
	}
	var err error
	if len(c.Spec.Work) > 0 {
		err = pass(c.Spec.Work)
	}
	for input := 0; input < len(c.Spec.Inputs) && err == nil; input++ {
		err = c.Read(input, pass)
	}
	return err
}
