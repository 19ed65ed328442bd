package yarnpb

import "testing"

func TestIDsReadAsApacheWritesThem(t *testing.T) {
	attempt := AttemptID{AppID{1410901177871, 12345}, 2}
	for text, id := range map[string]ContainerID{
		"container_1410901177871_12345_02_000005":     {attempt, 5},
		"container_e17_1410901177871_12345_02_000005": {attempt, 17<<EpochShift | 5},
	} {
		if parsed, err := ParseContainerID(text); err != nil || parsed != id || id.String() != text || id.Proto().Plain() != id {
			t.Errorf("%s gave %+v, %v; %+v is written as %s", text, parsed, err, id, id)
		}
	}
	if parsed, err := ParseAttemptID("appattempt_1410901177871_12345_000002"); err != nil || parsed != attempt {
		t.Errorf("got %+v, %v", parsed, err)
	}
	if parsed, err := ParseAppID("job_7_0001"); err != nil || parsed.String() != "application_7_0001" {
		t.Errorf("got %+v, %v", parsed, err)
	}
	if _, err := ParseAppID("application_7_99999999999"); err == nil {
		t.Error("a number that overflows was taken")
	}
}

func FuzzContainerID(f *testing.F) {
	f.Add("container_e17_1410901177871_0001_01_000005")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseContainerID(text); err == nil {
			if again, err := ParseContainerID(id.String()); err != nil || again != id {
				t.Fatalf("%s came back as %s, %v", id, again, err)
			}
		}
	})
}
