package datanode

import "time"

// WithSilence returns the configuration with another limit on a mirror's silence.
func (c Config) WithSilence(silence time.Duration) Config {
	c.silence = silence
	return c
}
