package acl

import (
	"slices"
	"strings"
	"testing"
)

// What parses is printed in a form that parses to the same, and any list that it makes can be set again unchanged.
func FuzzParse(f *testing.F) {
	f.Add("user:ann:rwx, default:GROUP::r-x,mask::r--,other::---")
	f.Add("default:mask::rwx")
	f.Add("user:ann")
	f.Fuzz(func(t *testing.T, spec string) {
		entries, err := Parse(spec, true)
		if err != nil {
			return
		}
		var printed []string
		for _, e := range entries {
			printed = append(printed, e.String())
		}
		if again, err := Parse(strings.Join(printed, ","), true); err != nil || !slices.Equal(again, entries) {
			t.Fatalf("%v reads back as %v, %v", entries, again, err)
		}
		if list, err := (List{Mode: 0o1750}).Change(Modify, entries, true); err == nil {
			if same := list.with(list.scopes()); same.Mode != list.Mode || list.Mode&0o1000 == 0 || !slices.Equal(same.Extra, list.Extra) {
				t.Fatalf("%+v reads back as %+v", list, same)
			}
		}
	})
}
