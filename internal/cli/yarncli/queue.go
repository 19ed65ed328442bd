package yarncli

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

var queueCommand = command{
	actions: []action{
		{"-status QUEUE", "Prints a queue's state and shares.", queueStatus},
		{"-list PARENT", "Lists the queues below a queue, or with all, every queue.", listQueues},
	},
	refused: "subClusterId",
}

var adminCommand = command{
	actions: []action{{"-refreshQueues", "Applies the queue file of the node that takes the call to the whole cluster.", func(s *session) error {
		_, err := call(s, yarnpb.RefreshQueues, &struct{}{})
		return err
	}}},
	refused: "refreshNodes refreshNodesResources refreshSuperUserGroupsConfiguration refreshUserToGroupsMappings refreshAdminAcls refreshServiceAcl getGroups " +
		"addToClusterNodeLabels removeFromClusterNodeLabels replaceLabelsOnNode directlyAccessNodeLabelStore refreshClusterMaxPriority updateNodeResource " +
		"transitionToActive transitionToStandby failover getServiceState getAllServiceState checkHealth subClusterId",
}

func (s *session) queue(name string, below bool) (*yarnpb.QueueInfoProto, error) {
	response, err := call(s, yarnpb.GetQueueInfo, &yarnpb.GetQueueInfoRequestProto{QueueName: &name, IncludeChildQueues: &below, Recursive: &below})
	if err == nil && response.QueueInfo == nil {
		err = refusal("Cannot get queue from RM by queueName = " + name + ", please check.")
	}
	return response.GetQueueInfo(), err
}

// decimals is Java's pattern #.00, which has no zero before the point.
func decimals(x float32) string { return strings.TrimPrefix(fmt.Sprintf("%.2f", x), "0") }

func percent(fraction float32) string { return decimals(100*fraction) + "%" }

func queueStatus(s *session) error {
	q, err := s.queue(s.flags.value("status"), false)
	if err != nil {
		return err
	}
	state, words := names.Of(q.GetState()), map[bool]string{true: "disabled", false: "enabled"}
	s.printf("Queue Information : \nScheduler Name : %s\nQueue Name : %s\n", q.GetSchedulerType(), q.GetQueueName())
	if q.GetSchedulerType() == "FairScheduler" {
		amount := func(memory int64, cores int32) string { return fmt.Sprintf("<memory : %d, vCores:%d>", memory, cores) }
		// Apache prints the last line the wrong way round.
		s.fields("Weight", fmt.Sprintf("%.2f", q.GetWeight()), "State", state,
			"MinResource", amount(q.GetMinResourceMemory(), q.GetMinResourceVCore()), "MaxResource", amount(q.GetMaxResourceMemory(), q.GetMaxResourceVCore()),
			"ReservedResource", amount(0, 0), "SteadyFairShare", amount(q.GetSteadyFairShareMemory(), q.GetSteadyFairShareVCore()),
			"Queue Preemption", words[q.GetPreemptionDisabled()])
		return nil
	}
	s.printf("Queue Path : %s\n", q.GetQueuePath())
	s.fields("State", state, "Capacity", percent(q.GetCapacity()), "Current Capacity", percent(q.GetCurrentCapacity()), "Maximum Capacity", percent(q.GetMaximumCapacity()),
		"Weight", decimals(q.GetWeight()), "Maximum Parallel Apps", q.GetMaxParallelApps(), "Default Node Label expression", "<DEFAULT_PARTITION>",
		"Accessible Node Labels", "", "Preemption", words[q.GetPreemptionDisabled()])
	return nil
}

func listQueues(s *session) error {
	name := s.flags.value("list")
	if strings.EqualFold(name, "all") {
		name = "root"
	}
	top, err := s.queue(name, true)
	if err != nil {
		return err
	}
	rows := [][]string{{"Queue Name", "Queue Path", "State", "Capacity", "Current Capacity", "Maximum Capacity", "Weight", "Maximum Parallel Apps"}}
	var add func(*yarnpb.QueueInfoProto)
	add = func(parent *yarnpb.QueueInfoProto) {
		for _, q := range parent.ChildQueues {
			rows = append(rows, []string{q.GetQueueName(), q.GetQueuePath(), names.Of(q.GetState()), percent(q.GetCapacity()),
				percent(q.GetCurrentCapacity()), percent(q.GetMaximumCapacity()), decimals(q.GetWeight()), fmt.Sprint(q.GetMaxParallelApps())})
			add(q)
		}
	}
	add(top)
	s.printf("%s", boxed(fmt.Sprint(len(rows)-1, " queues were found"), rows))
	return nil
}

// boxed draws a table whose first row is its header, with every cell centred.
func boxed(title string, rows [][]string) string {
	centre := func(text string, width int) string {
		spare := max(width-utf8.RuneCountInString(text), 0)
		return strings.Repeat(" ", spare/2) + text + strings.Repeat(" ", spare-spare/2) + "|"
	}
	widths, rule := make([]int, len(rows[0])), "+"
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i])+2)
		}
		rule += strings.Repeat("-", widths[i]) + "+"
	}
	lines := []string{"+" + strings.Repeat("-", len(rule)-2) + "+", "|" + centre(title, len(rule)-2), rule}
	for n, row := range rows {
		line := "|"
		for i, cell := range row {
			line += centre(cell, widths[i])
		}
		if lines = append(lines, line); n == 0 || n == len(rows)-1 {
			lines = append(lines, rule)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
