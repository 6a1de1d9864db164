//go:build e2e && linux

package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/helper/docker"
	"credd/internal/helper/git"
	"credd/internal/helper/tofu"
	"credd/internal/socket"
	"credd/internal/wire"
	"credd/test/lab"
	"credd/test/lab/load"
)

// A helper gives up after this long, so an answer must come sooner.
const deadline = 10 * time.Second

// A caller makes one call after another, each at least a pause after the last began.
type caller struct {
	pause time.Duration
	call  func(*testing.T)
}

func (w *world) callers() []caller {
	known := func() string { return load.Host(rand.N(hosts)) }
	unknown := func() string { return load.Host(hosts + rand.N(1<<30)) }
	var all []caller
	for _, d := range []*daemon{w.steady, w.victim} {
		asks := func(run runner, host func() string) func(*testing.T) {
			return func(t *testing.T) { w.check(t, d, run, host()) }
		}
		all = append(all, slices.Repeat([]caller{{4 * time.Millisecond, asks(d.inProcess, known)}}, 12)...)
		all = append(all,
			caller{20 * time.Millisecond, asks(w.asProcess(d), known)},
			caller{20 * time.Millisecond, asks(d.inProcess, unknown)},
			caller{20 * time.Millisecond, asks(d.inProcess, func() string { return swingHost })},
			caller{20 * time.Millisecond, asks(d.inProcess, func() string { return "no-rule.test" })},
			caller{20 * time.Millisecond, asks(d.inProcess, func() string { return namedHost })},
			caller{20 * time.Millisecond, asks(d.inProcess, func() string { return mintedHost })},
			caller{100 * time.Millisecond, func(*testing.T) { d.reject(known()) }},
			caller{time.Second, func(*testing.T) { d.reject(mintedHost) }},
			caller{10 * time.Millisecond, w.rudely(d, vanish)},
		)
		all = append(all, slices.Repeat([]caller{{time.Second, w.rudely(d, saySoLittle)}}, 20)...)
	}
	return all
}

// A client is one helper's protocol.
type client struct {
	program  string
	main     func([]string, helper.Stdio, helper.Ask) int
	get      func(host string) (args []string, stdin string)
	password func(stdout string) string
}

var clients = []client{
	{
		"git-credential-vault", gitRequest,
		func(host string) ([]string, string) { return []string{"get"}, "protocol=https\nhost=" + host + "\n" },
		func(stdout string) string {
			_, password, _ := strings.Cut(stdout, "password=")
			password, _, _ = strings.Cut(password, "\n")
			return password
		},
	},
	{"docker-credential-vault", docker.Main, func(host string) ([]string, string) { return []string{"get"}, host }, fromJSON},
	{"tofu-credentials-vault", tofu.Main, func(host string) ([]string, string) { return []string{"get", host}, "" }, fromJSON},
}

// gitRequest stands in for git's helper in this process, where that would run git for
// each get, on the config of whoever runs the tests.
func gitRequest(_ []string, stdio helper.Stdio, ask helper.Ask) int {
	query, _ := io.ReadAll(stdio.In) // it is in memory
	_, host, _ := strings.Cut(strings.TrimSpace(string(query)), "host=")
	resp, err := ask(wire.Request{Op: wire.Get, Client: credential.Git, Address: credential.ParseAddress(host)})
	if err != nil {
		return stdio.Fail(err)
	}
	fmt.Fprintf(stdio.Out, "password=%s\n", resp.Credential.Password.Reveal())
	return 0
}

func fromJSON(stdout string) string {
	var answer struct{ Secret, Token string }
	_ = json.Unmarshal([]byte(stdout), &answer) // what is not JSON holds no password
	return answer.Secret + answer.Token
}

// A runner has a client ask for a host. A helper that fails says so on stderr.
type runner func(t *testing.T, c client, host string) (stdout, stderr string)

// inProcess runs all of a helper but its start, which is most of its cost.
func (d *daemon) inProcess(_ *testing.T, c client, host string) (stdout, stderr string) {
	var out, errs strings.Builder
	args, stdin := c.get(host)
	c.main(args, helper.Stdio{In: strings.NewReader(stdin), Out: &out, Err: &errs}, helper.At(socket.Path{File: d.Socket()}))
	return out.String(), errs.String()
}

func (w *world) asProcess(d *daemon) runner {
	return func(t *testing.T, c client, host string) (stdout, stderr string) {
		args, stdin := c.get(host)
		got := lab.Run(t, d.Stdin(stdin).Command(t, c.program, args...))
		if got.Stderr == "" {
			w.processes.Add(1)
		}
		return got.Stdout, got.Stderr
	}
}

// check asks once, and judges the answer.
func (w *world) check(t *testing.T, d *daemon, run runner, host string) {
	if t.Failed() {
		return // one report is enough
	}
	c, began := clients[rand.N(len(clients))], time.Now()
	stdout, failure := run(t, c, host)
	took, password := time.Since(began), c.password(stdout)
	w.mu.Lock()
	w.slowest = max(w.slowest, took)
	w.mu.Unlock()

	known := host == namedHost || host == mintedHost ||
		host >= load.Host(0) && host < load.Host(hosts) && len(host) == len(load.Host(0))
	// The steady daemon has read every known host, and the others need no Vault.
	mayFail := d == w.victim || !known && host != "no-rule.test"
	var fault string
	switch {
	case took >= deadline:
		fault = fmt.Sprint("took ", took)
	case password != "" && host == mintedHost && !w.wasLive(password, began):
		fault = "got a token that is dead, or no token"
	case password != "" && host != mintedHost && !w.belongsTo(password, host):
		fault = "got another host's password"
	case failure != "" && mayFail:
		w.excused.Add(1)
	case failure != "":
		fault = "failed: " + failure
	case known && password == "":
		fault = "got no password"
	default:
		w.answers.Add(1)
	}
	if fault != "" {
		t.Errorf("%s for %s %s", c.program, host, lab.Redact(fault))
	}
}

// reject does as git does after a 401.
func (d *daemon) reject(host string) {
	if password, err := load.Get(d.Socket(), host); err == nil {
		input := strings.NewReader("protocol=https\nhost=" + host + "\npassword=" + password + "\n")
		git.Main([]string{"erase"}, helper.Stdio{In: input, Out: io.Discard, Err: io.Discard}, helper.At(socket.Path{File: d.Socket()}))
	}
}

// rudely connects and misbehaves. The daemon must never leave such a caller hanging.
func (w *world) rudely(d *daemon, misbehave func(conn net.Conn, request []byte) error) func(*testing.T) {
	return func(t *testing.T) {
		conn, err := net.Dial("unix", d.Socket())
		if err != nil {
			return // the victim is down
		}
		defer conn.Close()
		w.rude.Add(1)
		_ = conn.SetDeadline(time.Now().Add(deadline))
		if errors.Is(misbehave(conn, load.Bytes(load.Host(0))), os.ErrDeadlineExceeded) {
			t.Errorf("a rude caller was still connected after %v", deadline)
		}
	}
}

// vanish leaves before, within or after its request, and reads nothing.
func vanish(conn net.Conn, request []byte) error {
	_, err := conn.Write(request[:rand.N(3)*len(request)/2])
	return err
}

// saySoLittle says nothing, or dribbles too slowly to finish, until it is cut off.
func saySoLittle(conn net.Conn, request []byte) error {
	for _, b := range request[:rand.N(2)*len(request)] {
		if _, err := conn.Write([]byte{b}); err != nil {
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
	_, err := io.Copy(io.Discard, conn)
	return err
}
