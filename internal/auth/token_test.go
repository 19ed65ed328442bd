package auth

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"
)

var (
	now          = time.Unix(1_800_000_000, 0)
	ours, theirs = NewKeys([]byte("ours")), NewKeys([]byte("theirs"))
)

func TestTaskToken(t *testing.T) {
	issued := ours.IssueTask(Principal{User: "alice", Proof: Owner}, now.Add(time.Hour))
	token, err := DecodeToken(issued.Encode())
	if err != nil || token.User() != "alice" {
		t.Fatalf("decoded %+v, %v", token, err)
	}
	holder, password, err := ours.openTask(token.Identifier, now)
	if err != nil || holder.User != "alice" || !bytes.Equal(password, token.Password) {
		t.Fatalf("opened %+v, %v", holder, err)
	}
	if !holder.Task || holder.Administers() {
		t.Errorf("a task has its submitter's power over the node: %+v", holder)
	}
	if _, password, _ := theirs.openTask(token.Identifier, now); bytes.Equal(password, token.Password) {
		t.Error("another cluster takes the token")
	}
	if _, _, err := ours.openTask(token.Identifier, now.Add(2*time.Hour)); err == nil {
		t.Error("an expired token was taken")
	}
	if _, _, err := ours.openTask(ours.IssueBlock(1, Read, now).Identifier, now); err == nil {
		t.Error("a block token passed as a task token")
	}
}

func TestBlockToken(t *testing.T) {
	expires := now.Add(time.Hour)
	widened := ours.IssueBlock(7, Read, expires)
	widened.Identifier[1] = byte(Read | Write)
	for name, c := range map[string]struct {
		token   Token
		need    Access
		refusal string
	}{
		"read":            {ours.IssueBlock(7, Read, expires), Read, ""},
		"read of both":    {ours.IssueBlock(7, Read|Write, expires), Read, ""},
		"write with read": {ours.IssueBlock(7, Read, expires), Write, "does not give this access"},
		"another block":   {ours.IssueBlock(8, Read, expires), Read, "another block"},
		"another cluster": {theirs.IssueBlock(7, Read, expires), Read, "not issued"},
		"expired":         {ours.IssueBlock(7, Read, now.Add(-time.Second)), Read, "expired"},
		"edited":          {widened, Write, "not issued"},
		"empty":           {Token{}, Read, "not issued"},
	} {
		err := ours.CheckBlock(c.token, 7, c.need, now)
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

func FuzzTokenFile(f *testing.F) {
	f.Add(EncodeTokenFile(ours.IssueTask(Principal{User: "alice"}, now)))
	f.Fuzz(func(t *testing.T, file []byte) {
		tokens, _ := DecodeTokenFile(file)
		for _, token := range tokens {
			if again, err := DecodeTokenFile(EncodeTokenFile(token)); err != nil || !reflect.DeepEqual(again, []Token{token}) {
				t.Fatalf("%+v came back as %+v, %v", token, again, err)
			}
		}
	})
}

func FuzzToken(f *testing.F) {
	f.Add(theirs.IssueTask(Principal{User: "alice"}, now).Encode())
	f.Add(theirs.IssueBlock(7, Read, now).Encode())
	f.Fuzz(func(t *testing.T, text string) {
		token, _ := DecodeToken(text)
		_, password, err := ours.openTask(token.Identifier, now)
		if (err == nil && bytes.Equal(password, token.Password)) || ours.CheckBlock(token, 7, Read, now) == nil {
			t.Fatal("a token that we never issued was taken")
		}
	})
}
