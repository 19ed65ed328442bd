package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// priorities are Hadoop's names, by number.
var priorities = []string{"DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}

// SetQueue takes the job's queue and priority from Hadoop's settings.
func (j *Job) SetQueue(settings conf.Settings) error {
	const key = "mapreduce.job.priority"
	j.Queue = settings.String("mapreduce.job.queuename", "")
	given := settings.String(key, priorities[0])
	if j.Priority = slices.Index(priorities, strings.ToUpper(given)); j.Priority >= 0 {
		return nil
	}
	n, err := strconv.ParseInt(given, 10, 32)
	if j.Priority = int(n); err != nil {
		return fmt.Errorf("the setting %s is %q: give a whole number, or one of %s", key, given, strings.Join(priorities, ", "))
	}
	return nil
}

// PriorityName returns Hadoop's name for a priority.
func PriorityName(priority int) string {
	if priority < 0 || priority >= len(priorities) {
		return "UNDEFINED_PRIORITY"
	}
	return priorities[priority]
}
