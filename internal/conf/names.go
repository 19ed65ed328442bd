package conf

import "strings"

// Canonical returns today's name for a setting.
func Canonical(key string) string {
	key = strings.TrimSpace(key)
	if current, renamed := olderSpellings[key]; renamed {
		return current
	}
	return key
}

var olderSpellings = map[string]string{
	"fs.default.name":           "fs.defaultFS",
	"dfs.block.size":            "dfs.blocksize",
	"dfs.permissions":           "dfs.permissions.enabled",
	"dfs.umaskmode":             "fs.permissions.umask-mode",
	"io.bytes.per.checksum":     "dfs.bytes-per-checksum",
	"topology.script.file.name": "net.topology.script.file.name",

	"dfs.name.dir":                      "dfs.namenode.name.dir",
	"dfs.name.edits.dir":                "dfs.namenode.edits.dir",
	"dfs.data.dir":                      "dfs.datanode.data.dir",
	"dfs.http.address":                  "dfs.namenode.http-address",
	"dfs.balance.bandwidthPerSec":       "dfs.datanode.balance.bandwidthPerSec",
	"dfs.permissions.supergroup":        "dfs.permissions.superusergroup",
	"dfs.replication.min":               "dfs.namenode.replication.min",
	"dfs.max.objects":                   "dfs.namenode.max.objects",
	"fs.checkpoint.dir":                 "dfs.namenode.checkpoint.dir",
	"fs.checkpoint.period":              "dfs.namenode.checkpoint.period",
	"heartbeat.recheck.interval":        "dfs.namenode.heartbeat.recheck-interval",
	"dfs.heartbeat.recheck.interval":    "dfs.namenode.heartbeat.recheck-interval",
	"topology.node.switch.mapping.impl": "net.topology.node.switch.mapping.impl",

	"mapred.job.name":                     "mapreduce.job.name",
	"mapred.job.priority":                 "mapreduce.job.priority",
	"mapred.job.queue.name":               "mapreduce.job.queuename",
	"mapred.map.tasks":                    "mapreduce.job.maps",
	"mapred.reduce.tasks":                 "mapreduce.job.reduces",
	"mapred.map.max.attempts":             "mapreduce.map.maxattempts",
	"mapred.reduce.max.attempts":          "mapreduce.reduce.maxattempts",
	"mapred.max.map.failures.percent":     "mapreduce.map.failures.maxpercent",
	"mapred.max.reduce.failures.percent":  "mapreduce.reduce.failures.maxpercent",
	"mapred.task.timeout":                 "mapreduce.task.timeout",
	"mapred.job.map.memory.mb":            "mapreduce.map.memory.mb",
	"mapred.job.reduce.memory.mb":         "mapreduce.reduce.memory.mb",
	"mapred.map.child.env":                "mapreduce.map.env",
	"mapred.reduce.child.env":             "mapreduce.reduce.env",
	"mapred.cache.files":                  "mapreduce.job.cache.files",
	"mapred.cache.archives":               "mapreduce.job.cache.archives",
	"mapred.skip.map.max.skip.records":    "mapreduce.map.skip.maxrecords",
	"mapred.skip.reduce.max.skip.groups":  "mapreduce.reduce.skip.maxgroups",
	"io.sort.mb":                          "mapreduce.task.io.sort.mb",
	"io.sort.factor":                      "mapreduce.task.io.sort.factor",
	"mapred.compress.map.output":          "mapreduce.map.output.compress",
	"mapred.map.output.compression.codec": "mapreduce.map.output.compress.codec",

	"mapred.map.tasks.speculative.execution":    "mapreduce.map.speculative",
	"mapred.reduce.tasks.speculative.execution": "mapreduce.reduce.speculative",
	"io.sort.spill.percent":                     "mapreduce.map.sort.spill.percent",
	"job.end.notification.url":                  "mapreduce.job.end-notification.url",
	"mapreduce.map.resource.memory-mb":          "mapreduce.map.memory.mb",
	"mapreduce.reduce.resource.memory-mb":       "mapreduce.reduce.memory.mb",
	"mapreduce.map.resource.vcores":             "mapreduce.map.cpu.vcores",
	"mapreduce.reduce.resource.vcores":          "mapreduce.reduce.cpu.vcores",

	"mapred.input.dir":                     "mapreduce.input.fileinputformat.inputdir",
	"mapred.input.dir.recursive":           "mapreduce.input.fileinputformat.input.dir.recursive",
	"mapred.input.pathFilter.class":        "mapreduce.input.pathFilter.class",
	"mapred.min.split.size":                "mapreduce.input.fileinputformat.split.minsize",
	"mapred.max.split.size":                "mapreduce.input.fileinputformat.split.maxsize",
	"mapred.linerecordreader.maxlength":    "mapreduce.input.linerecordreader.line.maxlength",
	"mapred.line.input.format.linespermap": "mapreduce.input.lineinputformat.linespermap",
	"key.value.separator.in.input.line":    "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
	"mapred.output.dir":                    "mapreduce.output.fileoutputformat.outputdir",
	"mapred.output.compress":               "mapreduce.output.fileoutputformat.compress",
	"mapred.output.compression.codec":      "mapreduce.output.fileoutputformat.compress.codec",
	"mapred.output.compression.type":       "mapreduce.output.fileoutputformat.compress.type",
	"mapred.textoutputformat.separator":    "mapreduce.output.textoutputformat.separator",

	"mapreduce.map.class":                 "mapreduce.job.map.class",
	"mapreduce.combine.class":             "mapreduce.job.combine.class",
	"mapreduce.reduce.class":              "mapreduce.job.reduce.class",
	"mapreduce.partitioner.class":         "mapreduce.job.partitioner.class",
	"mapreduce.inputformat.class":         "mapreduce.job.inputformat.class",
	"mapreduce.outputformat.class":        "mapreduce.job.outputformat.class",
	"mapred.output.key.class":             "mapreduce.job.output.key.class",
	"mapred.output.value.class":           "mapreduce.job.output.value.class",
	"mapred.mapoutput.key.class":          "mapreduce.map.output.key.class",
	"mapred.mapoutput.value.class":        "mapreduce.map.output.value.class",
	"mapred.output.key.comparator.class":  "mapreduce.job.output.key.comparator.class",
	"mapred.output.value.groupfn.class":   "mapreduce.job.output.group.comparator.class",
	"mapred.text.key.comparator.options":  "mapreduce.partition.keycomparator.options",
	"mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
	"map.output.key.field.separator":      "mapreduce.map.output.key.field.separator",
	"mapred.data.field.separator":         "mapreduce.fieldsel.data.field.separator",
	"mapred.mapper.regex":                 "mapreduce.mapper.regex",
	"mapred.mapper.regex.group":           "mapreduce.mapper.regexmapper..group",
}
