//go:build e2e && linux

package limits

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"credd/internal/wire"
	"credd/test/lab"
	"credd/test/lab/load"
)

func (r *rig) connect(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", r.Socket())
	lab.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	lab.Must(t, conn.SetDeadline(time.Now().Add(lab.Patience)))
	return conn
}

func (r *rig) connectMany(t *testing.T, n int) []net.Conn {
	t.Helper()
	conns := make([]net.Conn, n)
	for i := range conns {
		conns[i] = r.connect(t)
	}
	return conns
}

// mustBeTold wants a refusal on conn that names the limit.
func mustBeTold(t *testing.T, conn net.Conn, limit string) {
	t.Helper()
	resp, err := wire.ReadResponse(conn)
	lab.Must(t, err)
	if resp.Failure == nil || !strings.Contains(resp.Failure.Message, limit) {
		t.Fatalf("want a refusal that names %s, got %v", limit, resp.Failure)
	}
}

// mustBeWaiting fails if the daemon has answered conn or hung up.
func mustBeWaiting(t *testing.T, conn net.Conn) {
	t.Helper()
	lab.Must(t, conn.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the daemon had already dealt with a caller that should still be waiting (%v)", err)
	}
	lab.Must(t, conn.SetReadDeadline(time.Now().Add(lab.Patience)))
}

func TestARequestPasses1023SilentCallers(t *testing.T) {
	t.Parallel()
	r := newRig(t).serve(t)
	silent := r.connectMany(t, 1023)
	r.mustAnswer(t)
	mustBeWaiting(t, silent[0]) // so the request did not have to outwait them
}

func TestCallersBeyond1024WaitTheirTurn(t *testing.T) {
	t.Parallel()
	r := newRig(t).serve(t)
	idle := load.UsageAt(t, r.metrics).Descriptors
	silent, last := r.connectMany(t, 4000), r.connect(t)
	_, err := last.Write(load.Bytes(goodHost))
	lab.Must(t, err)

	var open int
	lab.Eventually(t, "the daemon to take its fill of callers", func() bool {
		open = load.UsageAt(t, r.metrics).Descriptors - idle
		return open >= 1020
	})
	mustBeWaiting(t, last)
	if open = max(open, load.UsageAt(t, r.metrics).Descriptors-idle); open > 1030 {
		t.Errorf("the daemon holds %d connections", open)
	}
	for _, conn := range silent {
		conn.Close()
	}
	if resp, err := wire.ReadResponse(last); err != nil || resp.Credential.Password.Reveal() != r.password {
		t.Errorf("the caller that waited got no password: %v, %v", resp.Failure, err)
	}
}

func TestARequestThatClaims4GiBIsRefusedUnread(t *testing.T) {
	t.Parallel()
	r := newRig(t).serve(t)
	conn := r.connect(t)
	_, err := conn.Write(binary.BigEndian.AppendUint32(load.Bytes(goodHost)[:4], 1<<32-1))
	lab.Must(t, err)
	mustBeTold(t, conn, "1 MiB")
	r.mustAnswer(t)
}

// The limits multiply: each of these is within its own, and together they are
// a gigabyte.
func Test1000CallersWith1MiBEachFitUnderTheCap(t *testing.T) {
	t.Parallel()
	var long bytes.Buffer
	lab.Must(t, wire.WriteRequest(&long, load.Request(goodHost+strings.Repeat("/a", load.MiB/2))))
	// Each answer decodes a copy of this. Text with escapes takes far longer.
	document := base64.StdEncoding.EncodeToString([]byte("#" + padded(load.MiB/4*3-200) + "\nhttps://u:p@document.example.test\n"))
	for name, request := range map[string][]byte{
		"that never finish asking": long.Bytes()[:long.Len()-1],
		"that never listen":        load.Bytes("large.example.test"),
		"that ask for a long path": long.Bytes(),
		"that ask of a document":   load.Bytes("document.example.test"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).serve(t)
			r.Vault.Put(t, r.KV+"/large.example.test", lab.Data{"password": padded(load.MiB - 100)})
			r.Vault.Put(t, r.KV+"/document.example.test", lab.Data{".git-credentials": document})
			idle := load.UsageAt(t, r.metrics).Descriptors
			var sending sync.WaitGroup
			for _, conn := range r.connectMany(t, 1000) {
				sending.Go(func() { _, _ = conn.Write(request) }) // the daemon may hang up first
			}
			r.mustAnswer(t)
			sending.Wait()
			lab.Eventually(t, "the daemon to hang up", func() bool { return load.UsageAt(t, r.metrics).Descriptors < idle+10 })

			conn := r.connect(t)
			_, err := conn.Write(long.Bytes())
			lab.Must(t, err)
			if resp, err := wire.ReadResponse(conn); err != nil || resp.Credential.Password.Reveal() != r.password {
				t.Errorf("a large request got no password afterwards: %v, %v", resp.Failure, err)
			}
		})
	}
}
