package auth

import (
	"os/user"
	"strconv"
	"sync"
	"time"
)

const (
	groupsLifetime  = 5 * time.Minute // as hadoop.security.groups.cache.secs
	maxCachedGroups = 4096
)

// AccountName returns the name of a uid, or its number if the system has no name for it.
func AccountName(uid uint32) string {
	number := strconv.FormatUint(uint64(uid), 10)
	if account, err := user.LookupId(number); err == nil {
		return account.Username
	}
	return number
}

// groupCache remembers the system's groups of recent users.
type groupCache struct {
	mu      sync.Mutex
	groups  map[string][]string
	expires time.Time
}

func (c *groupCache) of(name string, now time.Time) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.After(c.expires) || len(c.groups) >= maxCachedGroups {
		c.groups, c.expires = map[string][]string{}, now.Add(groupsLifetime)
	}
	groups, known := c.groups[name]
	if !known {
		groups = systemGroups(name)
		c.groups[name] = groups
	}
	return groups
}

// systemGroups lists the primary group first. A name unknown to the system has none.
func systemGroups(name string) []string {
	account, err := user.Lookup(name)
	if err != nil {
		return nil
	}
	ids, _ := account.GroupIds()
	var names []string
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			names = append(names, group.Name)
		}
	}
	return names
}
