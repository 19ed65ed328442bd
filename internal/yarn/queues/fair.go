package queues

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

func (c *Config) readFair(file []byte) error {
	elements, err := readXML(file, "allocations")
	if err != nil {
		return err
	}
	c.Preemption.WithinQueues, c.Preemption.Utilization = true, 0.8
	defaults := NewQueue("")
	if len(elements) > 0 {
		defaults.Order = ByMemory // as Apache reads a file
	}
	settings := map[string]setter{
		"queueMaxAppsDefault":                 count(&defaults.MaxRunningApps),
		"queueMaxResourcesDefault":            share(&defaults.Max),
		"queueMaxAMShareDefault":              masterShare(&defaults.MasterShare),
		"defaultQueueSchedulingPolicy":        order(&defaults.Order),
		"defaultQueueSchedulingMode":          order(&defaults.Order),
		"defaultMinSharePreemptionTimeout":    duration(&defaults.MinTimeout, time.Second),
		"defaultFairSharePreemptionTimeout":   duration(&defaults.FairTimeout, time.Second),
		"fairSharePreemptionTimeout":          duration(&defaults.FairTimeout, time.Second),
		"defaultFairSharePreemptionThreshold": float(&defaults.FairThreshold, 0, 1),
		"userMaxAppsDefault":                  count(&c.DefaultUserMaxRunningApps),
	}
	var top []element
	for _, e := range elements {
		switch {
		case isQueue(e):
			top = append(top, e)
		case e.XMLName.Local == "user":
			err = c.readUser(e)
		case e.XMLName.Local == "queuePlacementPolicy":
			err = c.readRules(e)
		default:
			err = apply(settings, e)
		}
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(top, func(e element) bool { return strings.EqualFold(e.attribute("name"), "root") }) {
		if len(top) > 1 {
			return errors.New("a queue stands beside root: move it inside")
		}
		top = top[0].Children
	}
	c.Root = new(*defaults)
	c.Root.Name, c.Root.Parent, c.Root.Submit = "root", true, ACL{All: true}
	c.Root.Max, c.Root.MaxRunningApps = Everything, Unlimited
	if !c.ownRules && !slices.ContainsFunc(top, func(e element) bool { return isQueue(e) && e.attribute("name") == "default" }) {
		top = append(top, element{XMLName: xml.Name{Local: "queue"}, Attributes: []xml.Attr{{Name: xml.Name{Local: "name"}, Value: "default"}}})
	}
	return readQueue(c.Root, "root", top, defaults)
}

func isQueue(e element) bool { return e.XMLName.Local == "queue" || e.XMLName.Local == "pool" }

func apply(settings map[string]setter, e element) error {
	err := errUnsupported
	if set := settings[e.XMLName.Local]; set != nil {
		err = set(e.Text)
	}
	if err != nil {
		return fmt.Errorf("<%s>: %w", e.XMLName.Local, err)
	}
	return nil
}

func order(to *Order) setter {
	return func(text string) error {
		if *to = Order(strings.ToLower(strings.TrimSpace(text))); !slices.Contains([]Order{ByArrival, ByMemory, ByDominant}, *to) {
			return fmt.Errorf("%q must be fair, drf or fifo", strings.TrimSpace(text))
		}
		return nil
	}
}

func (c *Config) readUser(user element) error {
	name, limit := user.attribute("name"), -1
	for _, e := range user.Children {
		if err := apply(map[string]setter{"maxRunningApps": count(&limit)}, e); err != nil {
			return fmt.Errorf("user %s: %w", name, err)
		}
	}
	if limit >= 0 {
		c.UserMaxRunningApps[name] = limit
	}
	return nil
}

func readQueue(q *Queue, path string, elements []element, defaults *Queue) error {
	childMax, preemptable := defaults.Max, true
	settings := map[string]setter{
		"minResources":                 share(&q.Min),
		"maxResources":                 share(&q.Max),
		"maxChildResources":            share(&childMax),
		"maxContainerAllocation":       containerSize(q),
		"maxRunningApps":               count(&q.MaxRunningApps),
		"maxRunningTasks":              count(&q.MaxRunningTasks),
		"maxAMShare":                   masterShare(&q.MasterShare),
		"weight":                       float(&q.Weight, 0, Unlimited),
		"schedulingPolicy":             order(&q.Order),
		"schedulingMode":               order(&q.Order),
		"aclSubmitApps":                acl(&q.Submit),
		"aclAdministerApps":            acl(&q.Administer),
		"minSharePreemptionTimeout":    duration(&q.MinTimeout, time.Second),
		"fairSharePreemptionTimeout":   duration(&q.FairTimeout, time.Second),
		"fairSharePreemptionThreshold": float(&q.FairThreshold, 0, 1),
		"allowPreemptionFrom":          boolean(&preemptable),
	}
	q.Parent = q.Parent || slices.ContainsFunc(elements, isQueue)
	for _, e := range elements {
		if isQueue(e) {
			continue
		}
		if err := apply(settings, e); err != nil {
			return fmt.Errorf("queue %s: %w", path, err)
		}
	}
	q.Protected = q.Protected || !preemptable
	if !q.Parent {
		return nil
	}
	if q.Order == ByArrival {
		if defaults.Order != ByArrival {
			return fmt.Errorf("queue %s: only a queue without children can be fifo: use fair or drf", path)
		}
		q.Order = ByMemory
	}
	child := *defaults
	child.MinTimeout, child.FairTimeout, child.FairThreshold, child.Protected = q.MinTimeout, q.FairTimeout, q.FairThreshold, q.Protected
	q.NewLeaf, q.NewParent = new(child), new(child)
	q.NewLeaf.Max, q.NewParent.Max = childMax, childMax
	q.NewParent.Parent, q.NewParent.NewLeaf, q.NewParent.NewParent = true, new(child), q.NewParent
	for _, e := range elements {
		if !isQueue(e) {
			continue
		}
		next := new(child)
		next.Name, next.Parent = e.attribute("name"), strings.EqualFold(e.attribute("type"), "parent")
		if err := checkChild(q, path, next.Name); err != nil {
			return err
		}
		q.Children = append(q.Children, next)
		if err := readQueue(next, path+"."+next.Name, e.Children, defaults); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readRules(policy element) error {
	c.Rules, c.ownRules = nil, true
	for _, e := range policy.Children {
		rule, err := readRule(e)
		if err != nil {
			return fmt.Errorf("<queuePlacementPolicy>: %w", err)
		}
		if rule.Queue != "" && !strings.HasPrefix(rule.Queue+".", "root.") && !strings.HasPrefix(rule.Queue, Specified) {
			rule.Queue = "root." + rule.Queue
		}
		c.Rules = append(c.Rules, rule)
	}
	if c.Rules == nil {
		return errors.New("<queuePlacementPolicy> is empty: add a <rule>, or remove it")
	}
	return nil
}

func readRule(e element) (Rule, error) {
	name := e.attribute("name")
	queue, known := map[string]string{
		"specified": Specified, "user": UserName, "nestedUserQueue": UserName, "primaryGroup": PrimaryGroup,
		"secondaryGroupExistingQueue": SecondaryGroup, "default": cmp.Or(e.attribute("queue"), DefaultQueue), "reject": "",
	}[name]
	if e.XMLName.Local != "rule" || !known {
		return Rule{}, fmt.Errorf("<%s name=%q>: %w", e.XMLName.Local, name, errUnsupported)
	}
	rule := Rule{Queue: queue}
	if err := boolean(&rule.Create)(cmp.Or(e.attribute("create"), "true")); err != nil {
		return rule, fmt.Errorf("create of the rule %s: %w", name, err)
	}
	rule.CreateParent = rule.Create
	if len(e.Children) == 0 && name != "nestedUserQueue" {
		return rule, nil
	}
	if len(e.Children) != 1 || len(e.Children[0].Children) > 0 || !slices.Contains([]string{UserName, PrimaryGroup, SecondaryGroup}, queue) {
		return rule, fmt.Errorf("the rule %s is nested wrongly: a rule for users or groups may hold one plain rule, and nestedUserQueue must", name)
	}
	parent, err := readRule(e.Children[0])
	if err == nil && parent.Queue == "" {
		err = fmt.Errorf("reject cannot give the rule %s a parent queue: use another rule", name)
	}
	rule.Queue, rule.CreateParent = parent.Queue+"."+queue, parent.Create
	return rule, err
}
