package task

import "github.com/hyrax-data/hyrax/internal/task/shuffle"

// Read calls yield with each batch of an input, source by source, as the batches are written
// if the edge is pipelined. Yield may keep a batch, but must not change one that is pinned.
func (c *Context) Read(input int, yield func(batch []byte) error) error {
	in := c.Spec.Inputs[input]
	for _, source := range in.Sources {
		if err := c.readSource(in, source, yield); err != nil {
			return err
		}
	}
	return nil
}

func (c *Context) readSource(in Input, source shuffle.Source, yield func([]byte) error) error {
	key, pins := pinKey{source.Attempt, in.Partition}, &c.host.pins
	if batches, held := pins.get(key); held {
		c.Counter(EngineGroup, "Pinned partitions read").Add(1)
		for _, batch := range batches {
			c.Alive()
			if err := yield(batch); err != nil {
				return err
			}
		}
		return nil
	}
	batches, err := c.host.fetcher.Open(c, c.request(source, in.Partition))
	if err != nil {
		return err
	}
	if in.Pinned {
		pins.begin(key)
	}
	err = shuffle.Each(batches, func(batch []byte) error {
		c.Alive()
		pins.add(key, batch)
		return yield(batch)
	})
	if err == nil {
		pins.finish(key)
	}
	return err
}

func (c *Context) request(source shuffle.Source, partition int) shuffle.Request {
	return shuffle.Request{
		Job: c.Spec.Job, Secret: c.Spec.Secret, Source: source, Partition: partition,
		MaxBatch: shuffle.MaxBatch, OnWait: func() { c.Alive() },
	}
}

// Runs returns all the runs of an input in the order of their sources, for an operator that
// reads them side by side. Those on other nodes are first copied to local scratch.
func (c *Context) Runs(input int) ([]shuffle.Run, error) {
	in := c.Spec.Inputs[input]
	var all []shuffle.Run
	for sources := in.Sources; len(sources) > 0; {
		remote := 0
		for remote < len(sources) && sources[remote].Path == "" {
			remote++
		}
		var runs []shuffle.Run
		var err error
		if remote > 0 {
			runs, err = c.download(sources[:remote], in.Partition)
		} else {
			runs, err = shuffle.Runs(sources[0].Path, sources[0].Attempt, in.Partition)
		}
		if err != nil {
			return nil, err
		}
		c.Alive()
		for _, run := range runs {
			c.merging += run.Size()
		}
		all, sources = append(all, runs...), sources[max(remote, 1):]
	}
	return all, nil
}

func (c *Context) download(sources []shuffle.Source, partition int) ([]shuffle.Run, error) {
	path, err := c.Scratch()
	if err != nil {
		return nil, err
	}
	copied, err := shuffle.Create(path, 1)
	if err != nil {
		return nil, err
	}
	defer copied.Abort()
	copied.OnBatch = func(int, []byte) { c.Alive() }
	for _, source := range sources {
		stream, err := c.host.fetcher.Fetch(c, c.request(source, partition))
		if err != nil {
			return nil, err
		}
		c.Alive()
		if err := stream.CopyTo(copied); err != nil {
			return nil, err
		}
	}
	c.Counter(EngineGroup, "Bytes fetched from other nodes").Add(copied.Size())
	if err := copied.Finish(); err != nil {
		return nil, err
	}
	return shuffle.Runs(path, 0, 0)
}
