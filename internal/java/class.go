package java

import "strings"

// JobClass returns a class's own name if it is in one of Hadoop's packages for jobs, and else all of it.
func JobClass(class string) string {
	if !strings.HasPrefix(class, "org.apache.hadoop.mapred") {
		return class
	}
	return class[strings.LastIndexByte(class, '.')+1:]
}
