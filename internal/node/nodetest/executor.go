package nodetest

import "github.com/hyrax-data/hyrax/internal/jobs"

// A node runs tasks in children of its own executable, which here is the test's.
func init() { jobs.ServeExecutor() }
