// Package load puts more requests to a daemon than processes could, and reads
// what they cost it. The limits, the soak and the benchmark share it.
package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/sync/errgroup"

	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
	"credd/test/lab"
)

// Request is git's `get` for a host.
func Request(host string) wire.Request {
	return wire.Request{Op: wire.Get, Client: credential.Git, Address: credential.ParseAddress(host)}
}

// Bytes is [Request] as it goes over the socket.
func Bytes(host string) []byte {
	var b bytes.Buffer
	_ = wire.WriteRequest(&b, Request(host)) // a buffer takes everything
	return b.Bytes()
}

// Get asks the daemon at a socket for a host's password, which is empty if
// there is none.
func Get(socketFile, host string) (password string, err error) {
	resp, err := helper.At(socket.Path{File: socketFile})(Request(host))
	return resp.Credential.Password.Reveal(), err
}

// Host returns the name of the i'th of many hosts.
func Host(i int) string { return fmt.Sprintf("h%05d.example.test", i) }

const workers = 8

// Each calls do for every number from first up to but not including end, a few
// at a time, and fails t if any call fails.
func Each(t lab.T, first, end int, do func(i int) error) {
	t.Helper()
	var calls errgroup.Group
	calls.SetLimit(workers)
	for i := first; i < end; i++ {
		calls.Go(func() error { return do(i) })
	}
	if err := calls.Wait(); err != nil {
		lab.Fatalf(t, "%v", err)
	}
}

// Fill stores one secret under each of the first n hosts' names in a KV
// version 1 mount. It is much faster than as many calls of Put.
func Fill(t lab.T, vault *lab.Vault, mount string, n int, secret lab.Data) {
	t.Helper()
	body, err := json.Marshal(secret)
	if err != nil {
		lab.Fatalf(t, "%v", err)
	}
	client := &http.Client{Timeout: lab.Patience, Transport: &http.Transport{TLSClientConfig: vault.CA.TLSConfig(), MaxIdleConnsPerHost: workers}}
	defer client.CloseIdleConnections()
	Each(t, 0, n, func(i int) error {
		req, err := http.NewRequest(http.MethodPut, vault.Addr+"/v1/"+mount+"/"+Host(i), bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("X-Vault-Token", vault.RootToken)
		_, err = fetch(client, req)
		return err
	})
}

func fetch(client *http.Client, req *http.Request) (string, error) {
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s", req.Method, req.URL, resp.Status)
	}
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}
