package historypb

import "github.com/hyrax-data/hyrax/internal/yarn/yarnpb"

// AppType is the type of every MapReduce job's application.
const AppType = "MAPREDUCE"

// NewJobID returns the id of an application's job.
func NewJobID(app yarnpb.AppID) *JobIdProto { return &JobIdProto{AppId: app.Proto(), Id: &app.Number} }

// StateOf returns the state of a job whose application has ended.
func StateOf(status yarnpb.FinalApplicationStatusProto) JobStateProto {
	switch status {
	case yarnpb.FinalApplicationStatusProto_APP_SUCCEEDED:
		return JobStateProto_J_SUCCEEDED
	case yarnpb.FinalApplicationStatusProto_APP_KILLED:
		return JobStateProto_J_KILLED
	default:
		return JobStateProto_J_FAILED
	}
}

// Add appends a counter. Those of one group must come together.
func (c *CountersProto) Add(group, groupTitle, name, title string, value int64) {
	if n := len(c.CounterGroups); n == 0 || c.CounterGroups[n-1].GetKey() != group {
		c.CounterGroups = append(c.CounterGroups, &StringCounterGroupMapProto{Key: &group, Value: &CounterGroupProto{Name: &group, DisplayName: &groupTitle}})
	}
	last := c.CounterGroups[len(c.CounterGroups)-1].Value
	last.Counters = append(last.Counters, &StringCounterMapProto{Key: &name, Value: &CounterProto{Name: &name, DisplayName: &title, Value: &value}})
}
