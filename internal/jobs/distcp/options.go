package distcp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hyrax-data/hyrax/mapreduce"
)

// The settings that describe a copy, beside its paths.
const (
	Update         = "hyrax.distcp.update"
	Overwrite      = "hyrax.distcp.overwrite"
	Delete         = "hyrax.distcp.delete"
	Atomic         = "hyrax.distcp.atomic"
	IgnoreFailures = "hyrax.distcp.ignore-failures"
	SkipChecksums  = "hyrax.distcp.skip-checksums"
	UpdateRoot     = "hyrax.distcp.update-root"
	Preserve       = "hyrax.distcp.preserve" // some of Attributes
	Maps           = "hyrax.distcp.maps"
	Bandwidth      = "hyrax.distcp.bandwidth" // of each task, in MiB a second
	SourceList     = "hyrax.distcp.source-list"
	WorkDir        = "hyrax.distcp.work-dir" // of an atomic copy
)

// Attributes are the letters for replication, block size, user, group, permissions, checksum type, ACL, extended attributes and times.
const Attributes = "rbugpcaxt"

const (
	defaultMaps = 20
	maxMaps     = 10_000
)

type options struct {
	update, overwrite, delete, atomic, ignoreFailures, skipChecksums, updateRoot bool

	byTime    bool // without checksums, an update replaces a file that is older than its source
	preserve  string
	maps      int64
	bandwidth float64
}

func readOptions(settings mapreduce.Settings) (o options, err error) {
	note := func(bad error) { err = errors.Join(err, bad) }
	var bad error
	for key, field := range map[string]*bool{
		Update: &o.update, Overwrite: &o.overwrite, Delete: &o.delete, Atomic: &o.atomic,
		IgnoreFailures: &o.ignoreFailures, SkipChecksums: &o.skipChecksums, UpdateRoot: &o.updateRoot,
	} {
		*field, bad = settings.Bool(key, false)
		note(bad)
	}
	o.byTime, bad = settings.Bool("distcp.update.modification.time", true)
	note(bad)
	if o.maps, bad = settings.Int(Maps, defaultMaps); bad != nil || o.maps < 0 || o.maps > maxMaps {
		note(fmt.Errorf("-m %s: give 1 to %d tasks", settings[Maps], maxMaps))
	}
	if o.bandwidth, bad = settings.Float(Bandwidth, 1<<30); bad != nil || !(o.bandwidth > 0) {
		note(fmt.Errorf("-bandwidth %s: give a number of megabytes a second, above 0", settings[Bandwidth]))
	}
	o.preserve, o.maps = strings.ToLower(settings.String(Preserve, "")), max(o.maps, 1)
	return o, errors.Join(err, o.check(settings))
}

func (o options) check(settings mapreduce.Settings) error {
	for key := range settings {
		if strings.HasPrefix(key, "distcp.filters.") || strings.HasPrefix(key, "distcp.exclude") || key == "distcp.copy.listing.class" {
			return fmt.Errorf("the setting %s is not supported: list what to copy in a file, and give it with -f", key)
		}
	}
	switch {
	case strings.Trim(o.preserve, Attributes) != "":
		return fmt.Errorf("-p%s is not supported: give some of the letters %s", o.preserve, Attributes)
	case o.update && o.overwrite:
		return errors.New("-update and -overwrite exclude each other: keep one")
	case o.delete && !o.syncs():
		return errors.New("-delete needs -update or -overwrite")
	case o.atomic && o.update:
		return errors.New("-atomic makes a new target, and -update changes one: keep one")
	case !o.atomic && settings.String(WorkDir, "") != "":
		return errors.New("-tmp needs -atomic")
	}
	return nil
}

// Check returns an error if the settings contradict each other, or cannot be honoured.
func Check(settings mapreduce.Settings) error {
	_, err := readOptions(settings)
	return err
}

// syncs reports whether what is in a source directory, and not the directory itself, goes into the target.
func (o options) syncs() bool { return o.update || o.overwrite }

func (o options) keeps(attribute byte) bool { return strings.IndexByte(o.preserve, attribute) >= 0 }
