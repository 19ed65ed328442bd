// Package mapshuffle is the mapreduce_shuffle service, from which Apache's reduce tasks fetch their maps' output.
//
// A request is GET /mapOutput?job=JOB&reduce=N&map=ATTEMPT,..., signed with the job's secret. For each map the answer holds
//
//	attempt (Text) | stored length (vlong) | raw length (vlong) | N (vint) | stored bytes
//
// A map leaves output/ATTEMPT/file.out, and file.out.index with three 8-byte numbers for each reduce: offset, raw
// length and stored length. Both are the user's to write, so nothing in them is trusted.
package mapshuffle

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/java"
)

// Name is the service's name in a launch context.
const Name = "mapreduce_shuffle"

const (
	recordSize   = 24
	checksumSize = 8
	maxIndexSize = 1<<20*recordSize + checksumSize
	maxMaps      = 1000 // in one request; Apache's fetchers ask for 20
	// A fetcher that takes less than pieceSize in stallTime is cut off. One may wait for memory with its connection open.
	pieceSize = 4 << 20
	stallTime = 10 * time.Minute
)

// Job is what the service knows of a job.
type Job struct {
	Secret []byte
	// Open opens a file in the job's local directory.
	Open func(name string) (*os.File, fs.FileInfo, error)
}

// Service serves the jobs that Find knows.
type Service struct {
	Port int // as fetchers know it
	Find func(job string) (Job, bool)
}

// Metadata returns what tells an application master the port.
func (s Service) Metadata() []byte { return binary.BigEndian.AppendUint32(nil, uint32(s.Port)) }

// Secret returns the password of the job token that a launch context gives the service.
func Secret(token []byte) (password []byte, err error) {
	for range 2 { // the identifier comes first
		length, size := java.VLong(token)
		if size == 0 || length < 0 || length > int64(len(token)-size) {
			return nil, errors.New("the data for " + Name + " is not a job token")
		}
		password, token = token[size:][:length], token[size:][length:]
	}
	return password, nil
}

func sign(secret []byte, text string) string {
	mac := hmac.New(sha1.New, secret)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	maps := strings.Split(strings.Join(query["map"], ","), ",")
	reduce, err := strconv.ParseUint(query.Get("reduce"), 10, 31)
	job, known := s.Find(query.Get("job"))
	signature := r.Header.Get("UrlHash")
	switch {
	case r.Method != http.MethodGet:
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
	case r.Header.Get("name") != "mapreduce" || r.Header.Get("version") != "1.0.0":
		http.Error(w, "send the headers name: mapreduce and version: 1.0.0", http.StatusBadRequest)
	case err != nil || len(query["reduce"]) != 1 || len(query["job"]) != 1 || maps[0] == "" || len(maps) > maxMaps:
		http.Error(w, fmt.Sprintf("give one job, one reduce and 1 to %d maps", maxMaps), http.StatusBadRequest)
	case !known || !hmac.Equal([]byte(signature), []byte(sign(job.Secret, strconv.Itoa(s.Port)+r.URL.EscapedPath()+"?"+r.URL.RawQuery))):
		http.Error(w, "the job has no output on this node, or UrlHash was not made with its secret", http.StatusUnauthorized)
	default:
		w.Header()["ReplyHash"] = []string{sign(job.Secret, signature)}
		w.Header()["name"], w.Header()["version"] = []string{"mapreduce"}, []string{"1.0.0"}
		job.answer(w, maps, int64(reduce))
	}
}

// A segment is one map's output for one reduce.
type segment struct {
	file           string
	header         []byte
	offset, length int64
}

// answer states its length, without which net/http would not use sendfile.
func (j Job) answer(w http.ResponseWriter, maps []string, reduce int64) {
	segments := make([]segment, len(maps))
	var total int64
	for i, attempt := range maps {
		var err error
		if segments[i], err = j.locate(attempt, reduce); err != nil {
			http.Error(w, fmt.Sprintf("%.100q: %v", attempt, err), http.StatusInternalServerError)
			return
		}
		total += int64(len(segments[i].header)) + segments[i].length
	}
	w.Header().Set("Content-Length", strconv.FormatInt(total, 10))
	w.Header().Set("Content-Type", "application/octet-stream")
	for _, s := range segments {
		if j.send(w, s) != nil {
			return // the answer falls short, which ends the connection
		}
	}
}

var attemptPattern = regexp.MustCompile(`^attempt_\w{1,200}$`)

func (j Job) locate(attempt string, reduce int64) (segment, error) {
	if !attemptPattern.MatchString(attempt) {
		return segment{}, errors.New("it is not a task attempt")
	}
	s := segment{file: "output/" + attempt + "/file.out"}
	file, info, err := j.Open(s.file + ".index")
	if err != nil {
		return s, err
	}
	defer file.Close()
	var raw int64
	if s.offset, raw, s.length, err = readIndex(file, info.Size(), reduce); err != nil {
		return s, err
	}
	data, info, err := j.Open(s.file)
	if err != nil {
		return s, err
	}
	defer data.Close()
	if s.offset < 0 || s.length < 0 || s.length > info.Size()-s.offset {
		return s, errors.New("its index points outside its output")
	}
	s.header = java.AppendVLong(java.AppendVLong(java.AppendVLong(java.AppendText(nil, attempt), s.length), raw), reduce)
	return s, nil
}

func readIndex(file io.ReaderAt, size, reduce int64) (offset, raw, stored int64, err error) {
	records := size - checksumSize
	if size > maxIndexSize || records%recordSize != 0 || reduce >= records/recordSize {
		return 0, 0, 0, fmt.Errorf("its index of %d bytes has no entry for reduce %d", size, reduce)
	}
	var record [recordSize]byte
	var stated [checksumSize]byte
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, io.LimitReader(io.NewSectionReader(file, 0, records), records)) // the limit sizes the buffer
	if err == nil {
		_, err = file.ReadAt(record[:], reduce*recordSize)
	}
	if err == nil {
		_, err = file.ReadAt(stated[:], records)
	}
	if err == nil && binary.BigEndian.Uint64(stated[:]) != uint64(sum.Sum32()) {
		err = errors.New("its index fails its checksum")
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(record[8*i:])) }
	return number(0), number(1), number(2), err
}

func (j Job) send(w http.ResponseWriter, s segment) error {
	file, _, err := j.Open(s.file)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.Seek(s.offset, io.SeekStart); err == nil {
		_, err = w.Write(s.header)
	}
	for left := s.length; left > 0 && err == nil; left -= pieceSize {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTime)) // a writer without deadlines still works
		_, err = io.CopyN(w, file, min(left, pieceSize))
	}
	return err
}
