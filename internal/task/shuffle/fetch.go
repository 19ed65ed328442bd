package shuffle

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	// Path is where a node serves outputs on its shuffle port.
	Path = "/hyrax/output/v1"

	signatureHeader = "Hyrax-Signature"
	waitInterval    = 2 * time.Second
	silenceLimit    = 30 * time.Second
)

// A Source is the output of one attempt.
type Source struct {
	Attempt uint64
	Address string // of its node's shuffle port
	Path    string // set if it is finished and on the reader's node
}

// sign proves knowledge of a job's secret without sending it.
func sign(secret []byte, query string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(query))
	return hex.EncodeToString(mac.Sum(nil))
}

// A Client fetches outputs from nodes, and keeps its connections between fetches.
type Client struct{ transport *http.Transport }

// NewClient returns a client with no connection yet. It never uses a proxy.
func NewClient() *Client {
	return &Client{&http.Transport{
		DialContext:        func(ctx context.Context, _, address string) (net.Conn, error) { return platform.Dial(ctx, address) },
		DisableCompression: true,
		IdleConnTimeout:    silenceLimit,
	}}
}

// Close ends the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// A Request names one partition of a source.
type Request struct {
	Job       string
	Secret    []byte
	Source    Source
	Partition int
	MaxBatch  int
	OnWait    func() // if set, called now and then while the source is alive but silent
}

// A Stream is a partition as it arrives. Its errors, but for io.EOF, are LostErrors.
type Stream struct {
	request Request
	body    io.ReadCloser
	cancel  context.CancelCauseFunc
	silence *time.Timer
}

// Open reads a partition from its file if that is at hand, and else from its node.
func (c *Client) Open(ctx context.Context, r Request) (Batches, error) {
	if r.Source.Path == "" {
		return c.Fetch(ctx, r)
	}
	runs, err := Runs(r.Source.Path, r.Source.Attempt, r.Partition)
	return &runReader{runs: runs, limit: r.MaxBatch}, err
}

// Fetch asks a partition's node for it. If its writer is still running, the stream follows it.
func (c *Client) Fetch(ctx context.Context, r Request) (*Stream, error) {
	query := fmt.Sprintf("job=%s&attempt=%d&partition=%d", url.QueryEscape(r.Job), r.Source.Attempt, r.Partition)
	ctx, cancel := context.WithCancelCause(ctx)
	s := &Stream{request: r, body: http.NoBody, cancel: cancel}
	s.silence = time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("%s has been silent for %v", r.Source.Address, silenceLimit)) })
	defer s.silence.Stop()
	err := s.open(ctx, c, query)
	if err != nil {
		_ = s.Close()
		return nil, lost(r.Source.Attempt, err)
	}
	return s, nil
}

func (s *Stream) open(ctx context.Context, c *Client, query string) error {
	address := s.request.Source.Address
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+Path+"?"+query, nil)
	if err != nil {
		return err
	}
	request.Header.Set(signatureHeader, sign(s.request.Secret, query))
	response, err := c.transport.RoundTrip(request) //nolint:bodyclose // Stream.Close does
	if err != nil {
		return err
	}
	if s.body = response.Body; response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(s.body, 512))
		return fmt.Errorf("%s answers %s: %s", address, response.Status, strings.TrimSpace(string(reason)))
	}
	return nil
}

// Next implements Batches.
func (s *Stream) Next() ([]byte, error) {
	h, payload, err := s.nextBatch()
	if err != nil {
		return nil, err
	}
	batch, err := h.unpack(payload, s.request.MaxBatch)
	return batch, lost(s.request.Source.Attempt, err)
}

func (s *Stream) nextBatch() (header, []byte, error) {
	defer s.silence.Stop()
	for {
		s.silence.Reset(silenceLimit)
		h, payload, err := readFrame(s.body, s.request.MaxBatch)
		switch {
		case err != nil:
			return h, nil, lost(s.request.Source.Attempt, unexpected(err))
		case h.kind == endFrame:
			_, _ = io.CopyN(io.Discard, s.body, 1) // reaching the end lets the connection be used again
			return h, nil, io.EOF
		case h.isBatch() && h.partition == s.request.Partition:
			return h, payload, nil
		case h.kind != waitFrame:
			return h, nil, lost(s.request.Source.Attempt, corrupt("a frame is out of place"))
		case s.request.OnWait != nil:
			s.request.OnWait()
		}
	}
}

// Close implements Batches.
func (s *Stream) Close() error {
	defer s.cancel(nil)
	return s.body.Close()
}

// CopyTo adds the stream to the first partition of w, run by run, and closes it. What is compressed
// stays so, also for w.OnBatch.
func (s *Stream) CopyTo(w *Writer) error {
	defer s.Close()
	for {
		h, payload, err := s.nextBatch()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		size, err := h.plainSize(payload, s.request.MaxBatch)
		if err != nil {
			return lost(s.request.Source.Attempt, err)
		}
		if h.kind&^packed == firstBatch {
			w.EndRun()
		}
		if w.OnBatch != nil {
			w.OnBatch(0, payload)
		}
		if err := w.add(0, h.kind&packed, payload, size); err != nil {
			return err
		}
	}
}
