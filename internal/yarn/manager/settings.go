package manager

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Settings are those of yarn-site.xml that concern applications. Where the leader decides, its own count.
type Settings struct {
	// A container's memory is rounded up to a multiple of StepMB. Programs tuned on Apache's YARN rely on that slack.
	StepMB       int
	MasterTries  int // for an application that does not say
	MostTries    int
	KeepFinished int
	// MasterSilence ends an attempt whose master makes no call, and StartLimit takes back a container that is never started.
	MasterSilence, StartLimit time.Duration
}

// ReadSettings returns the settings, with Apache's defaults, and the keys that it looked at.
func ReadSettings(site conf.Settings) (_ Settings, keys []string, err error) {
	number := func(key string, fallback int64) int {
		n, problem := site.Int(key, fallback)
		if problem == nil && (n < 1 || n > math.MaxInt32) {
			problem = fmt.Errorf("the setting %s is %d: give a number from 1 to %d", key, n, math.MaxInt32)
		}
		keys, err = append(keys, key), errors.Join(err, problem)
		return int(n)
	}
	settings := Settings{
		StepMB:        number("yarn.scheduler.minimum-allocation-mb", 1024),
		MasterTries:   number("yarn.resourcemanager.am.max-attempts", 2),
		KeepFinished:  number("yarn.resourcemanager.max-completed-applications", 1000),
		MasterSilence: time.Duration(number("yarn.am.liveness-monitor.expiry-interval-ms", 600_000)) * time.Millisecond,
		StartLimit:    time.Duration(number("yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", 600_000)) * time.Millisecond,
	}
	settings.MostTries = number("yarn.resourcemanager.am.global.max-attempts", int64(max(settings.MasterTries, 1)))
	return settings, keys, err
}

// Size returns the size of the container that a request gets, or says why it could never get one.
func (s Settings) Size(request *yarnpb.ResourceRequestProto, largest scheduler.Resource) (scheduler.Resource, error) {
	refuse := func(format string, args ...any) (scheduler.Resource, error) {
		return scheduler.Resource{}, rpc.Errorf(yarnpb.ClassInvalidResourceRequest, format, args...)
	}
	for _, other := range request.GetCapability().GetResourceValueMap() {
		if key := other.GetKey(); key != "memory-mb" && key != "vcores" && other.GetValue() != 0 {
			return refuse("the resource %.64q is not supported: ask only for memory and cores", key)
		}
	}
	memory, cores := request.GetCapability().GetMemory(), int(request.GetCapability().GetVirtualCores())
	execution := request.GetExecutionTypeRequest()
	switch {
	case request.GetNodeLabelExpression() != "":
		return refuse("the node label %.64q is not supported: leave it out, or name hosts or racks", request.GetNodeLabelExpression())
	case execution.GetEnforceExecutionType() && execution.GetExecutionType() != yarnpb.ExecutionTypeProto_GUARANTEED:
		return refuse("opportunistic containers are not supported: ask for guaranteed ones")
	case memory < 0 || cores < 0 || memory > int64(largest.MemoryMB) || cores > largest.VCores:
		return refuse("a container of %d MB and %d cores can never be granted, since the largest has %v: "+
			"ask for less, or raise the queue's maximum or --task-memory and --task-cores of hyrax up", memory, cores, largest)
	}
	steps := max(1, (int(memory)+s.StepMB-1)/s.StepMB)
	return scheduler.Resource{MemoryMB: min(steps*s.StepMB, largest.MemoryMB), VCores: max(cores, 1)}, nil
}
