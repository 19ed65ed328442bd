package yarnpb

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strconv"
)

// AppID names an application, and the job that it runs.
type AppID struct {
	Stamp  int64 // Unix milliseconds
	Number int32
}

// AttemptID names one run of an application's master. They count from 1.
type AttemptID struct {
	App    AppID
	Number int32
}

// ContainerID names a container. The bits of Number from EpochShift up count the leaders that its attempt has outlived.
type ContainerID struct {
	Attempt AttemptID
	Number  int64
}

// EpochShift is where the epoch begins in a container's number.
const EpochShift = 40

func (id AppID) digits() string { return fmt.Sprintf("%d_%04d", id.Stamp, id.Number) }

func (id AppID) String() string { return "application_" + id.digits() }

// Job returns the name by which MapReduce knows the application.
func (id AppID) Job() string { return "job_" + id.digits() }

// Compare orders ids, as Apache's tools do.
func (id AppID) Compare(other AppID) int {
	return cmp.Or(cmp.Compare(id.Stamp, other.Stamp), cmp.Compare(id.Number, other.Number))
}

func (id AttemptID) String() string {
	return fmt.Sprintf("appattempt_%s_%06d", id.App.digits(), id.Number)
}

func (id ContainerID) String() string {
	epoch := ""
	if id.Number>>EpochShift > 0 {
		epoch = fmt.Sprintf("e%02d_", id.Number>>EpochShift)
	}
	return fmt.Sprintf("container_%s%s_%02d_%06d", epoch, id.Attempt.App.digits(), id.Attempt.Number, id.Number&(1<<EpochShift-1))
}

// The limits on digits keep each number within its type.
const appDigits = `(\d{1,18})_(\d{1,9})`

var (
	appPattern       = regexp.MustCompile(`^(?:application|job)_` + appDigits + `$`)
	attemptPattern   = regexp.MustCompile(`^appattempt_` + appDigits + `_(\d{1,9})$`)
	containerPattern = regexp.MustCompile(`^container_(?:e(\d{1,6})_)?` + appDigits + `_(\d{1,9})_(\d{1,12})$`)
)

func numbersIn(text string, pattern *regexp.Regexp, example fmt.Stringer) ([5]int64, error) {
	var numbers [5]int64
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return numbers, fmt.Errorf("%.80q is not an id of the form %s", text, example)
	}
	for i, digits := range match[1:] {
		numbers[i], _ = strconv.ParseInt(digits, 10, 64) // an absent epoch is 0
	}
	return numbers, nil
}

var example = ContainerID{AttemptID{AppID{1700000000000, 1}, 1}, 1}

// ParseAppID reverses String and Job.
func ParseAppID(text string) (AppID, error) {
	n, err := numbersIn(text, appPattern, example.Attempt.App)
	return AppID{n[0], int32(n[1])}, err
}

// ParseAttemptID reverses String.
func ParseAttemptID(text string) (AttemptID, error) {
	n, err := numbersIn(text, attemptPattern, example.Attempt)
	return AttemptID{AppID{n[0], int32(n[1])}, int32(n[2])}, err
}

// ParseContainerID reverses String.
func ParseContainerID(text string) (ContainerID, error) {
	n, err := numbersIn(text, containerPattern, example)
	return ContainerID{AttemptID{AppID{n[1], int32(n[2])}, int32(n[3])}, n[0]<<EpochShift | n[4]}, err
}

// Proto returns the id as it goes on the wire.
func (id AppID) Proto() *ApplicationIdProto {
	return &ApplicationIdProto{ClusterTimestamp: &id.Stamp, Id: &id.Number}
}

// Proto returns the id as it goes on the wire.
func (id AttemptID) Proto() *ApplicationAttemptIdProto {
	return &ApplicationAttemptIdProto{ApplicationId: id.App.Proto(), AttemptId: &id.Number}
}

// Proto returns the id as it goes on the wire.
func (id ContainerID) Proto() *ContainerIdProto {
	return &ContainerIdProto{AppAttemptId: id.Attempt.Proto(), Id: &id.Number}
}

// Plain reverses Proto.
func (p *ApplicationIdProto) Plain() AppID { return AppID{p.GetClusterTimestamp(), p.GetId()} }

// Plain reverses Proto.
func (p *ApplicationAttemptIdProto) Plain() AttemptID {
	return AttemptID{p.GetApplicationId().Plain(), p.GetAttemptId()}
}

// Plain reverses Proto.
func (p *ContainerIdProto) Plain() ContainerID {
	return ContainerID{p.GetAppAttemptId().Plain(), p.GetId()}
}

// Plain returns the node's name, which is HOST:PORT.
func (p *NodeIdProto) Plain() string {
	return net.JoinHostPort(p.GetHost(), strconv.Itoa(int(p.GetPort())))
}

// NewResource returns an amount of memory and cores as it goes on the wire.
func NewResource(memoryMB, vcores int) *ResourceProto {
	return &ResourceProto{Memory: new(int64(memoryMB)), VirtualCores: new(int32(vcores))}
}

// NewPriority returns a priority as it goes on the wire.
func NewPriority(priority int) *PriorityProto { return &PriorityProto{Priority: new(int32(priority))} }
