package docker

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker-credential-helpers/credentials"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

// emptyHome leaves the helper none of this machine's files and keyrings.
func emptyHome(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "PATH": home, "DOCKER_CONFIG": "", "XDG_CONFIG_HOME": ""} {
		t.Setenv(name, value)
	}
	return home
}

func TestOwnStoreIsWhereDockerWouldKeepTheLogin(t *testing.T) {
	home := emptyHome(t)
	config, ledger := home+"/config.json", home+"/setup.json"
	t.Setenv("XDG_CONFIG_HOME", home)
	if err := os.Symlink(".", home+"/credd"); err != nil {
		t.Fatal(err)
	}
	beside := OwnStore{File: home + "/credd-logins.json"}
	for _, c := range []struct {
		config, record string
		want           OwnStore
	}{
		{``, `{}`, OwnStore{File: config}},
		{`{"credsStore": "desktop"}`, `{}`, OwnStore{Helper: "desktop"}},
		{`{"credsStore": "desktop", "credHelpers": {"r.test": "gcloud"}}`, `{}`, OwnStore{Helper: "gcloud"}},
		{`{"credsStore": "desktop", "credHelpers": {"r.test": ""}}`, `{}`, OwnStore{File: config}},
		{`{"credsStore": "desktop", "credHelpers": {"r.test": "vault"}}`, `{}`, OwnStore{Helper: "desktop"}},
		{`{"credHelpers": {"r.test": "vault"}}`, `{}`, beside},
		{`{"credsStore": "vault"}`, `{}`, beside},
		{`{"credsStore": "vault"}`, `{"store": {"was": "desktop", "set": "vault"}}`, OwnStore{Helper: "desktop"}},
		{`{"credsStore": "vault"}`, `{"store": {"was": "", "set": "vault"}, "detected": "pass"}`, OwnStore{Helper: "pass"}},
		{`{"credsStore": "vault"}`, `{"store": {"was": "vault"}}`, beside},
	} {
		record := fmt.Sprintf(`{"docker": {%q: %s, "/other.json": {"detected": "other"}}}`, config, c.record)
		if err := errors.Join(os.WriteFile(config, []byte(c.config), 0o600), os.WriteFile(ledger, []byte(record), 0o600)); err != nil {
			t.Fatal(err)
		}
		if got, err := OwnStoreFor(config, "https://r.test/team"); got != c.want || err != nil {
			t.Errorf("%s with %s: got %+v, %v", c.config, c.record, got, err)
		}
	}
}

func TestLoginsThatArriveTogetherAreAllKept(t *testing.T) {
	store := OwnStore{File: emptyHome(t) + "/.docker/credd-logins.json"}.Open()
	users := map[string]string{credential.DockerHubIndex: "hub", "a.test": "<token>", "b.test:5000": "b", `c".test`: "c"}
	var adding sync.WaitGroup
	for server, user := range users {
		adding.Go(func() {
			if err := store.Add(&credentials.Credentials{ServerURL: server, Username: user, Secret: `p:"` + user}); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	if listed, err := store.List(); err != nil || !reflect.DeepEqual(listed, users) {
		t.Errorf("the store lists %v, %v", listed, err)
	}
	for server, want := range map[string]string{"docker.io": "hub", "registry-1.docker.io": "hub", "a.test/app": "<token>", "https://b.test:5000": "b"} {
		if user, secret, err := store.Get(server); user != want || secret != `p:"`+want {
			t.Errorf("%s has the login of %q, %v", server, user, err)
		}
	}
	if _, _, err := store.Get("b.test"); !credentials.IsErrCredentialsNotFound(err) {
		t.Errorf("another port has a login: %v", err)
	}
}

func TestProtocol(t *testing.T) {
	const (
		login    = `{"ServerURL":"r.test","Username":"u","Secret":"a\"b\\c:d=$%\u0026\nx"}` + "\n"
		denied   = "credd: denied\nhint: ask\n"
		notFound = "credentials not found in native keychain\n"
	)
	emptyHome(t)
	var (
		user   = credential.Credential{Username: "u", Password: credential.NewSecret("a\"b\\c:d=$%&\nx")}
		large  = credential.Credential{Username: "u", Password: credential.NewSecret(strings.Repeat("x", 1<<19))}
		denial = failure.Denial.Failf("denied").WithHint("ask")
		list   = []wire.Request{{Op: wire.List, Client: credential.Docker}}
	)
	ask := func(op wire.Op, path string, offered ...credential.Credential) []wire.Request {
		req := wire.Request{Op: op, Client: credential.Docker, Address: credential.Address{Scheme: "https", Host: "r.test", Path: path}}
		if offered != nil {
			req.Offered = offered[0]
		}
		return []wire.Request{req}
	}
	for name, tt := range map[string]struct {
		args, stdin    string
		resp           wire.Response
		err            error
		asked          []wire.Request
		code           int
		stdout, stderr string
		refusal        string // in place of the last three: a cause on both streams, exit 1
	}{
		"get":           {args: "get", stdin: "r.test", resp: wire.Response{Found: true, Credential: user}, asked: ask(wire.Get, ""), stdout: login},
		"no credential": {args: "get", stdin: "https://r.test/a/b\r\n", asked: ask(wire.Get, "a/b"), code: 1, stdout: notFound},
		"failed get":    {args: "get", stdin: "r.test", err: denial, asked: ask(wire.Get, ""), code: 1, stdout: notFound, stderr: denied},
		"no daemon":     {args: "get", stdin: "r.test", err: socket.ErrNoDaemon, asked: ask(wire.Get, ""), code: 1, stdout: notFound, stderr: "credd: " + socket.ErrNoDaemon.Error() + "\n"},
		"two lines":     {args: "get", stdin: "r.te\nst", refusal: "credd: the input is not one server name\n"},
		"store":         {args: "store", stdin: login, asked: ask(wire.Store, "", user)},
		"large store":   {args: "store", stdin: `{"ServerURL":"r.test","Username":"u","Secret":"` + large.Password.Reveal() + `"}`, asked: ask(wire.Store, "", large)},
		"refused store": {args: "store", stdin: login, err: denial, asked: ask(wire.Store, "", user), refusal: denied},
		"bad store":     {args: "store", stdin: `{"Secret":c4n4ry}`, refusal: "credd: the input is not a JSON object with ServerURL, Username and Secret\n"},
		"too much":      {args: "store", stdin: strings.Repeat(" ", wire.MaxInput) + login, refusal: "credd: the input is larger than the limit of 1 MiB\n"},
		"erase":         {args: "erase", stdin: "r.test\n", asked: ask(wire.Erase, "")},
		"empty list":    {args: "list", stdin: "unused", asked: list, stdout: "{}\n"},
		"list":          {args: "list", resp: wire.Response{Logins: []wire.Listed{{Server: "r.test", Username: "u"}}}, asked: list, stdout: `{"r.test":"u"}` + "\n"},
		"failed list":   {args: "list", err: denial, asked: list, stdout: "{}\n", stderr: denied},
		"version":       {args: "version", stdout: "docker-credential-vault dev\n"},
		"bad usage":     {args: "get r.test", code: 2, stderr: usage},
	} {
		if tt.refusal != "" {
			tt.code, tt.stdout, tt.stderr = 1, tt.refusal, tt.refusal
		}
		var (
			stdout, stderr strings.Builder
			asked          []wire.Request
		)
		code := Main(strings.Fields(tt.args), helper.Stdio{In: strings.NewReader(tt.stdin), Out: &stdout, Err: &stderr}, func(req wire.Request) (wire.Response, error) {
			asked = append(asked, req)
			return tt.resp, tt.err
		})
		if code != tt.code || stdout.String() != tt.stdout || stderr.String() != tt.stderr || !reflect.DeepEqual(asked, tt.asked) {
			t.Errorf("%s: exit %d, right stdout %v, right stderr %v, asked %+v", name, code, stdout.String() == tt.stdout, stderr.String() == tt.stderr, asked)
		}
	}
}
