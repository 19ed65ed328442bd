package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func groupName(group string, w io.Writer) error {
	_, err := io.WriteString(w, group)
	return err
}

func sample(t testing.TB) []byte {
	var file bytes.Buffer
	if err := encode(&file, Manifest{Cluster: "c", Groups: []string{"one", "two"}}, groupName); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAnyDamageIsRefused(t *testing.T) {
	whole := sample(t)
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, file := range [][]byte{whole[:i], flipped} {
			if _, _, err := decode(bytes.NewReader(file), int64(len(file))); err == nil {
				t.Fatalf("damage at byte %d of %d passed", i, len(file))
			}
		}
	}
	newer := bytes.Replace(whole, []byte("backup 1"), []byte("backup 2"), 1)
	if _, _, err := decode(bytes.NewReader(newer), int64(len(newer))); err == nil || !strings.Contains(err.Error(), "newer Hyrax") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestADirectoryGivesItsNewestWholeBackup(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	write := func(cluster string, second int64, image func(string, io.Writer) error) error {
		made := time.Unix(second, 0)
		return Write(filepath.Join(dir, Name(cluster, made, "x")), Manifest{Made: made, Groups: []string{"one", "two"}}, image)
	}
	failure := errors.New("failed")
	if err := errors.Join(write("a", 2, groupName), write("a", 1, groupName)); err != nil {
		t.Fatal(err)
	}
	if err := write("a", 3, func(string, io.Writer) error { return failure }); !errors.Is(err, failure) {
		t.Fatalf("a failed image gave %v", err)
	}
	file, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	images, err := io.ReadAll(file)
	if left, _ := os.ReadDir(dir); err != nil || string(images) != "onetwo" || file.Made.Unix() != 2 || len(left) != 2 {
		t.Errorf("got %q of %v, %v, among %v", images, file.Made, err, left)
	}
	if info, err := os.Stat(file.Path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	if _, err := Open(dir + string(filepath.Separator)); errors.Join(err, write("b", 1, groupName)) != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "Name the file") {
		t.Errorf("two clusters' backups gave %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	whole := sample(f)
	f.Add(whole[:len(whole)-sha256.Size])
	f.Fuzz(func(t *testing.T, file []byte) {
		sum := sha256.Sum256(file)
		file = append(file, sum[:]...)
		if _, images, err := decode(bytes.NewReader(file), int64(len(file))); (err == nil) == (images == nil) {
			t.Fatalf("got %v and %v", images, err)
		}
	})
}
