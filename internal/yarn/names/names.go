// Package names spells the enumerations of YARN's protocols as users see them: RUNNING for NS_RUNNING.
package names

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// An Enum is one of yarnpb's enumerations.
type Enum interface {
	~int32
	String() string
	Descriptor() protoreflect.EnumDescriptor
}

// prefixes keep the wire's names apart. The longer of two that overlap comes first.
var prefixes = []string{"APP_ATTEMPT_", "APP_TIMEOUT_", "APP_", "APPACCESS_", "NS_", "C_", "Q_", "LOG_"}

// Of returns a value's name.
func Of[E Enum](value E) string {
	for _, prefix := range prefixes {
		if name, found := strings.CutPrefix(value.String(), prefix); found {
			return name
		}
	}
	return value.String()
}

// All returns an enumeration's values, in order.
func All[E Enum]() (all []E) {
	values := E(0).Descriptor().Values()
	for i := range values.Len() {
		all = append(all, E(values.Get(i).Number()))
	}
	return all
}

// Join returns the names of values with a separator between them.
func Join[E Enum](values []E, separator string) string {
	var list []string
	for _, value := range values {
		list = append(list, Of(value))
	}
	return strings.Join(list, separator)
}

// Parse finds a value by its name, in any letter case.
func Parse[E Enum](name string) (E, bool) {
	for _, value := range All[E]() {
		if strings.EqualFold(Of(value), strings.TrimSpace(name)) {
			return value, true
		}
	}
	return 0, false
}

// ParseSet returns the named values in order and each once, or else the first name that is not known.
func ParseSet[E Enum](list []string) (values []E, unknown string) {
	set := map[E]bool{}
	for _, name := range list {
		value, known := Parse[E](name)
		if !known {
			return nil, name
		}
		set[value] = true
	}
	return slices.Sorted(maps.Keys(set)), ""
}

// Ended reports whether an application is in a state that it never leaves.
func Ended(state yarnpb.YarnApplicationStateProto) bool {
	return state >= yarnpb.YarnApplicationStateProto_FINISHED
}
