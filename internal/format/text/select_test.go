package text

import "testing"

func TestSelection(t *testing.T) {
	for spec, want := range map[string]string{"4,0-1:2,5-": "e.a.b|c.f", "-1:9,0": "a.b|.a", ":3-": "d.e.f|", "1-:": "b.c.d.e.f|", "0": "a|"} {
		s, err := ParseSelection(".", spec)
		if key, value := s.Apply("a.b.c.d.e.f"); err != nil || key+"|"+value != want {
			t.Errorf("%s gave %q and %q, %v", spec, key, value, err)
		}
	}
	for _, spec := range []string{"a", "1:2:3", "0-99999999", "1--2"} {
		if _, err := ParseSelection(".", spec); err == nil {
			t.Errorf("%s was accepted", spec)
		}
	}
}

func FuzzSelection(f *testing.F) {
	f.Add("4,0-1:2,5-", "a.b")
	f.Fuzz(func(t *testing.T, spec, line string) {
		if s, err := ParseSelection(".", spec); err == nil {
			if key, value := s.Apply(line); len(key)+len(value) > len(spec)*(len(line)+maxField+1) {
				t.Errorf("%q made %d bytes", spec, len(key)+len(value))
			}
		}
	})
}
