package tofu

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

func TestProtocol(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	const (
		object = `{"token":"a\"b\\c:d=$%&"}` + "\n"
		denied = "credd: denied\nhint: ask\n"
	)
	var (
		token    = credential.Credential{Password: credential.NewSecret(`a"b\c:d=$%&`)}
		denial   = failure.Denial.Failf("denied").WithHint("ask")
		noDaemon = fmt.Errorf("%w here", socket.ErrNoDaemon)
	)
	for name, tt := range map[string]struct {
		args, stdin    string
		resp           wire.Response
		err            error
		op             wire.Op // empty if the daemon must not be asked
		code           int
		stdout, stderr string
	}{
		"get":           {args: "--from config get", resp: wire.Response{Found: true, Credential: token}, op: wire.Get, stdout: object},
		"no credential": {args: "get", op: wire.Get, stdout: "{}\n"},
		"failed get":    {args: "get", err: denial, op: wire.Get, code: 1, stderr: denied},
		"no daemon":     {args: "get", err: noDaemon, op: wire.Get, stdout: "{}\n", stderr: "credd: " + noDaemon.Error() + "\n"},
		"store":         {args: "store", stdin: object, op: wire.Store},
		"refused store": {args: "store", stdin: object, resp: wire.Response{Failure: denial}, err: denial, op: wire.Store, code: 1, stderr: denied},
		"bad store":     {args: "store", stdin: `{"token":c4n4ry}`, code: 1, stderr: "credd: the input is not a JSON object with a \"token\"\n"},
		"too much":      {args: "store", stdin: strings.Repeat(" ", wire.MaxInput) + object, code: 1, stderr: "credd: the input is larger than the limit of 1 MiB\n"},
		"forget":        {args: "forget", op: wire.Erase},
		"bad usage":     {args: "erase", code: 2, stderr: usage},
	} {
		var (
			stdout, stderr strings.Builder
			asked, want    wire.Request
		)
		if tt.op != "" {
			want = wire.Request{Op: tt.op, Client: credential.Tofu, Address: credential.Address{Scheme: "https", Host: "h.test:8443"}}
		}
		if tt.op == wire.Get {
			want.PID, want.ParentPID = int64(os.Getpid()), int64(os.Getppid())
		}
		if tt.op == wire.Store {
			want.Offered = token
		}
		stdio := helper.Stdio{In: strings.NewReader(tt.stdin), Out: &stdout, Err: &stderr}
		code := Main(strings.Fields(tt.args+" h.test:8443"), stdio, func(req wire.Request) (wire.Response, error) {
			asked = req
			return tt.resp, tt.err
		})
		if code != tt.code || stdout.String() != tt.stdout || stderr.String() != tt.stderr || !reflect.DeepEqual(asked, want) {
			t.Errorf("%s: exit %d, right stdout %v, right stderr %v, asked %+v", name, code, stdout.String() == tt.stdout, stderr.String() == tt.stderr, asked)
		}
	}
}
