package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// webFiles is a WebHDFS client that keeps its connections, and sends data only after the redirect, as the protocol asks.
type webFiles struct {
	user   string
	client *http.Client
}

func newWebFiles(user string) webFiles {
	return webFiles{user, &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: threads, DisableCompression: true},
		CheckRedirect: func(r *http.Request, _ []*http.Request) error {
			if r.Method == http.MethodPut {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

func (w webFiles) url(name, query string) string {
	return "http://127.0.0.1:9870/webhdfs/v1" + name + "?user.name=" + url.QueryEscape(w.user) + "&op=" + query
}

// send returns the address to which the answer points, if any.
func (w webFiles) send(method, address string, body io.Reader, want int, to io.Writer) (string, error) {
	request, err := http.NewRequest(method, address, body)
	if err != nil {
		return "", err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		text, _ := io.ReadAll(response.Body)
		return "", fmt.Errorf("%s %s: %s: %.300s", method, address, response.Status, text)
	}
	_, err = io.Copy(to, response.Body)
	return response.Header.Get("Location"), err
}

func (w webFiles) write(name string, content io.Reader) error {
	location, err := w.send(http.MethodPut, w.url(name, "CREATE"), nil, http.StatusTemporaryRedirect, io.Discard)
	if err == nil {
		_, err = w.send(http.MethodPut, location, content, http.StatusCreated, io.Discard)
	}
	return err
}

func (w webFiles) read(name string, to io.Writer) error {
	_, err := w.send(http.MethodGet, w.url(name, "OPEN"), nil, http.StatusOK, to)
	return err
}

func (w webFiles) stat(name string) error {
	_, err := w.send(http.MethodGet, w.url(name, "GETFILESTATUS"), nil, http.StatusOK, io.Discard)
	return err
}

func (w webFiles) rename(from, to string) error {
	var answer bytes.Buffer
	_, err := w.send(http.MethodPut, w.url(from, "RENAME&destination="+url.QueryEscape(to)), nil, http.StatusOK, &answer)
	if err == nil && !bytes.Contains(answer.Bytes(), []byte("true")) {
		err = fmt.Errorf("renaming %s gave %s", from, &answer)
	}
	return err
}
