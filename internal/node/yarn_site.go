package node

import (
	"errors"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/history"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// YARNConfig holds what Hadoop's files say about running jobs. The zero value gives the defaults.
type YARNConfig struct {
	Dir      string // where the files are
	Settings conf.Settings
}

type yarnSite struct {
	manager manager.Settings
	history history.Settings
	queues  yarn.QueueFile
	shared  conf.Settings // what clients must have in common with the nodes
}

const aggregationKey = "yarn.log-aggregation-enable"

// Uses reports whether YARN takes notice of a setting.
func (YARNConfig) Uses(key string) bool {
	_, managerKeys, _ := manager.ReadSettings(nil)
	return slices.Contains(slices.Concat(managerKeys, history.Keys, queues.SiteKeys), key) || strings.HasPrefix(key, "yarn.nodemanager.") || strings.HasPrefix(key, "yarn.log")
}

// Check refuses, by name, what matters and is not honoured.
func (c YARNConfig) Check() error {
	_, err := c.read()
	return err
}

func (c YARNConfig) read() (site yarnSite, err error) {
	var problems [4]error
	site.manager, _, problems[0] = manager.ReadSettings(c.Settings)
	site.history, problems[1] = history.ReadSettings(c.Settings)
	problems[2] = nodemanager.CheckSite(c.Settings)
	site.shared = conf.Settings{history.DirKey: site.history.Dir, aggregationKey: "true"}
	site.queues.Site = conf.Settings{}
	for key, value := range c.Settings {
		if key == aggregationKey || strings.HasPrefix(key, "yarn.nodemanager.remote-app-log-dir") {
			site.shared[key] = value
		} else if slices.Contains(queues.SiteKeys, key) || strings.HasPrefix(key, "yarn.scheduler.capacity.") {
			site.queues.Site[key] = value
		}
	}
	if site.queues.Dir = c.Dir; c.Dir != "" {
		_, problems[3] = site.queues.Read()
	}
	return site, errors.Join(problems[:]...)
}
