package queues

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// readMappings returns the capacity policy's rules. There a parent queue decides whether queues are created.
func (f *capacityFile) readMappings() []Rule {
	var mappings []Rule
	var override bool
	settings := map[string]setter{
		"queue-mappings-override.enable": boolean(&override),
		"mapping-rule-format":            only("legacy", "json"),
		"mapping-rule-json":              tuning, // Apache too reads only the chosen format
		"queue-mappings":                 tuning,
	}
	key, read := "queue-mappings", legacyMappings
	if strings.EqualFold(f.text("mapping-rule-format"), "json") {
		key, read = "mapping-rule-json", jsonMappings
	}
	settings[key] = func(text string) (err error) {
		mappings, err = read(text)
		return err
	}
	f.apply("", settings)
	for _, rule := range mappings {
		for part := range strings.SplitSeq(rule.Queue, ".") {
			if strings.Contains(part, "%") && !slices.Contains([]string{Specified, UserName, PrimaryGroup, SecondaryGroup}, part) {
				f.fail(key, fmt.Errorf("%s: %w", part, errUnsupported))
			}
		}
	}
	specified := []Rule{{Queue: Specified, Create: true, CreateParent: true, Otherwise: Reject}}
	last := []Rule{{Queue: "default", Otherwise: Reject}}
	if override {
		return slices.Concat(mappings, specified, last)
	}
	return slices.Concat(specified, mappings, last)
}

func legacyMappings(text string) (rules []Rule, err error) {
	for _, mapping := range conf.SplitList(text) {
		parts := strings.Split(strings.Join(strings.Fields(mapping), ""), ":")
		if len(parts) != 3 || parts[0] != "u" && parts[0] != "g" || slices.Contains(parts, "") {
			return nil, fmt.Errorf("%q must be u:USER:QUEUE or g:GROUP:QUEUE", mapping)
		}
		rule := Rule{Queue: parts[2], Create: true, CreateParent: true, Otherwise: UseDefault, Default: DefaultQueue}
		if parts[0] == "g" {
			rule.Group = parts[1]
		} else if parts[1] != UserName {
			rule.User = parts[1]
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

type jsonMapping struct {
	Type, Matches, Policy, ParentQueue, FallbackResult, Value, CustomPlacement string
	Create                                                                     *bool
}

func jsonMappings(text string) (rules []Rule, err error) {
	var file struct{ Rules []jsonMapping }
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		return nil, fmt.Errorf(`%w; it must be like {"rules": [...]}`, err)
	}
	defaultQueue := DefaultQueue
	for i, m := range file.Rules {
		if m.Policy == "setDefaultQueue" && m.Type == "user" && m.Matches == "*" {
			defaultQueue = m.Value
			continue
		}
		rule, err := m.rule(defaultQueue)
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (m jsonMapping) rule(defaultQueue string) (Rule, error) {
	create := m.Create == nil || *m.Create
	rule := Rule{Create: create, CreateParent: create, Default: defaultQueue}
	switch {
	case m.Matches == "":
		return rule, errors.New(`it needs "matches"`)
	case m.Type == "group":
		rule.Group = m.Matches
	case m.Type != "user":
		return rule, fmt.Errorf("the type %q: %w", m.Type, errUnsupported)
	case m.Matches != "*":
		rule.User = m.Matches
	}
	var known bool
	if rule.Otherwise, known = map[string]Fallback{"skip": Skip, "reject": Reject, "placeDefault": UseDefault}[cmp.Or(m.FallbackResult, "skip")]; !known {
		return rule, fmt.Errorf("the fallbackResult %q must be skip, reject or placeDefault", m.FallbackResult)
	}
	parent := strings.TrimPrefix(m.ParentQueue+".", ".")
	rule.Queue, known = map[string]string{
		"specified": Specified, "reject": "", "defaultQueue": defaultQueue, "user": parent + UserName,
		"primaryGroup": parent + PrimaryGroup, "primaryGroupUser": parent + PrimaryGroup + "." + UserName,
		"secondaryGroup": parent + SecondaryGroup, "secondaryGroupUser": parent + SecondaryGroup + "." + UserName,
		"custom": strings.ReplaceAll(m.CustomPlacement, "%default", defaultQueue),
	}[m.Policy]
	if !known {
		return rule, fmt.Errorf("the policy %q: %w", m.Policy, errUnsupported)
	}
	return rule, nil
}
