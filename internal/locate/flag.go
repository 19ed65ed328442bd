package locate

import (
	"errors"
	"strings"
)

// Flag names the option that chooses a cluster.
const Flag = "cluster"

// TakeFlag takes --cluster out of the arguments of a tool that parses the rest in Hadoop's way.
func TakeFlag(args []string) (cluster string, rest []string, err error) {
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
			return cluster, append(rest, args[i:]...), nil
		case name != "--"+Flag:
			rest = append(rest, args[i])
			continue
		case !joined && i+1 < len(args):
			i++
			value = args[i]
		}
		if cluster = value; cluster == "" {
			return "", nil, errors.New("--cluster needs a value, such as --cluster 127.0.0.1")
		}
	}
	return cluster, rest, nil
}
