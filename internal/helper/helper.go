// Package helper is what the client protocols in its subpackages share: one
// round trip to the daemon.
package helper

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/socket/process"
	"credd/internal/wire"
)

// Ask puts a request to the daemon. A failure in the response is its error.
type Ask func(wire.Request) (wire.Response, error)

// At returns an Ask for the daemon at path.
func At(path socket.Path) Ask {
	return func(req wire.Request) (wire.Response, error) {
		req.Program = cmp.Or(req.Program, callerName(req.Client))
		resp, err := roundTrip(path, req)
		if err == nil || !failure.From(err).NeedsLogin || isOptional(req) {
			return resp, err
		}
		needed := failure.From(err)
		if logIn(path, needed.Vault) {
			return roundTrip(path, req)
		}
		needed.Final = true // git would go on to prompt for a password, which stops it in the background
		return resp, needed
	}
}

// callerName returns the name of the program that started this helper. git's helper
// looks further up, and names its caller itself.
func callerName(client credential.Client) string {
	if client == "" || client == credential.Git {
		return ""
	}
	return process.Find(os.Getppid()).Name
}

func roundTrip(path socket.Path, req wire.Request) (wire.Response, error) {
	dial := path.Reach
	if isOptional(req) {
		dial = path.Dial
	}
	conn, err := dial()
	if errors.Is(err, socket.ErrNoDaemon) && isOptional(req) {
		return wire.Response{}, nil
	}
	if err != nil {
		return wire.Response{}, err
	}
	defer conn.Close()
	return Exchange(conn, req)
}

// isOptional reports whether req has nothing to do where there is no daemon.
func isOptional(req wire.Request) bool {
	return req.Op == wire.Erase || req.Op == wire.Store && req.Client.Traits().ReportsOutcome
}

// Exchange sends req, with this process's VAULT_ADDR, and reads its response.
func Exchange(conn io.ReadWriter, req wire.Request) (wire.Response, error) {
	req.VaultAddr = cmp.Or(os.Getenv("VAULT_ADDR"), os.Getenv("BAO_ADDR"))
	// A daemon that refuses us says why and hangs up, perhaps before we write.
	// If the write fails for another reason, so will the read.
	_ = wire.WriteRequest(conn, req)
	resp, err := wire.ReadResponse(conn)
	switch {
	case failure.Outage.Is(err):
		return wire.Response{}, err
	case err != nil:
		return wire.Response{}, failure.Outage.Failf("no answer from the daemon: %v", err).
			WithHint("try again, then see its log; if the socket is forwarded, run `credd doctor` at its other end")
	case resp.Failure != nil:
		return resp, resp.Failure
	}
	return resp, nil
}

// Limit returns a reader that fails once r has given more than wire.MaxInput.
func Limit(r io.Reader) io.Reader { return &limited{r: r} }

type limited struct {
	r    io.Reader
	read int
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.read += n
	if l.read > wire.MaxInput {
		return 0, errors.New("the input is larger than the limit of 1 MiB")
	}
	return n, err
}

// Stdio is a helper's standard input, output and error.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// Fail prints err, and returns the exit code for it.
func (s Stdio) Fail(err error) int {
	_, _ = io.WriteString(s.Err, failure.Describe(err)+"\n")
	return 1
}

// Usage handles a command line that is not the protocol's, and returns the
// exit code for it.
func (s Stdio) Usage(name, usage string, args []string) int {
	if len(args) == 1 {
		switch args[0] {
		case "version", "--version", "-v":
			_, _ = io.WriteString(s.Out, name+" "+wire.Release+"\n")
			return 0
		case "help", "--help", "-h":
			_, _ = io.WriteString(s.Out, usage)
			return 0
		}
	}
	_, _ = io.WriteString(s.Err, usage)
	return 2
}

// IsFalse reports whether git takes a value for false.
func IsFalse(value string) bool {
	switch strings.ToLower(value) {
	case "", "0", "false", "no", "off":
		return true
	}
	return false
}
