package git

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/wire"
	"credd/test/lab/seeded"
)

const (
	oldGit = "protocol=https\nhost=h.test\n"
	newGit = "capability[]=authtype\ncapability[]=state\n" + oldGit
)

var secret = credential.NewSecret

const (
	offersBasic  = "wwwauth[]=Basic realm=\"h\"\n"
	offersBearer = "wwwauth[]=Bearer realm=\"h\"\n"
	offersDigest = "wwwauth[]=Digest realm=\"h\"\n"
)

var (
	fresh  = wire.Response{Found: true, Credential: credential.Credential{Username: "u", Password: secret(`a"b\c:d=$%&`)}}
	cached = wire.Response{Found: true, Credential: fresh.Credential, ValueID: "id"}
)

// splitState returns the state[] lines of an answer, and the lines that follow
// the capabilities without them.
func splitState(answer string) (state, rest string) {
	for line := range strings.Lines(answer) {
		switch {
		case strings.HasPrefix(line, "state[]="):
			state += line
		case !strings.HasPrefix(line, "capability[]="):
			rest += line
		}
	}
	return state, rest
}

func TestAnswers(t *testing.T) {
	const (
		plain  = "username=u\npassword=a\"b\\c:d=$%&\n"
		basic  = "username=credd-header:\nauthtype=Basic\ncredential=dTphImJcYzpkPSQlJg==\nephemeral=1\n"
		bearer = "username=credd-header:\nauthtype=Bearer\ncredential=a\"b\\c:d=$%&\nephemeral=1\n"
		again  = "continue=1\n"
	)
	minted, remembered := fresh, fresh
	minted.Credential.Expires, remembered.Remembered = time.Unix(2e9, 0), true
	token := wire.Response{
		Found: true, Remembered: true,
		Credential: credential.Credential{AuthType: "Bearer", Encoded: secret("t")},
	}
	git, chained := world{caller: transport, config: alone}, world{caller: transport, config: withStore}
	for name, tt := range map[string]struct {
		world world
		stdin string
		resp  wire.Response
		want  string
	}{
		"no credential":                 {git, newGit, wire.Response{}, ""},
		"old git":                       {git, oldGit + offersBearer, cached, plain},
		"the only helper":               {git, newGit + offersBasic, fresh, plain},
		"another helper":                {chained, newGit + offersBasic, fresh, again + basic},
		"no list of helpers":            {world{caller: lfs}, newGit + offersBasic, fresh, basic},
		"a wrapper, for old git":        {world{caller: transport, config: listing("wrap", "wrap")}, oldGit, fresh, plain},
		"git that does not announce it": {world{transport, withStore, "2.46.0"}, oldGit, fresh, basic},
		"nor for Bearer":                {world{transport, alone, "2.46.0"}, oldGit + offersBearer, fresh, bearer},
		"remembered, for old git":       {chained, oldGit, remembered, plain},
		"only Digest":                   {git, newGit + offersDigest, fresh, plain},
		"only Bearer":                   {git, newGit + offersBearer, fresh, bearer},
		"Bearer or Basic":               {git, newGit + offersBearer + offersBasic, fresh, plain},
		"both in one header":            {git, newGit + "wwwauth[]=Bearer a=b,basic\n", fresh, plain},
		"a scheme only in quotes":       {git, newGit + `wwwauth[]=BEARER a="\", Basic b", digest = c`, fresh, bearer},
		"nothing that takes a password": {git, newGit + "wwwauth[]=Negotiate\n", fresh, basic},
		"a cached value may retry":      {git, newGit + offersBasic, cached, again + plain},
		"so may one with no challenge":  {git, newGit, fresh, again + plain},
		"but only if git can":           {git, "capability[]=authtype\n" + oldGit, cached, plain},
		"git-lfs may not":               {world{caller: lfs, config: alone}, newGit, cached, plain},
		"nor may an unknown caller":     {world{config: alone}, newGit, cached, plain},
		"an end":                        {git, oldGit, minted, plain + "password_expiry_utc=2000000000\n"},
		"remembered as it came":         {chained, newGit, remembered, plain},
		"remembered bearer":             {git, newGit, token, "authtype=Bearer\ncredential=t\n"},
		"no bearer for old git":         {git, oldGit, token, ""},
	} {
		r := tt.world.run("get", tt.stdin, tt.resp, nil)
		if _, got := splitState(r.stdout); r.code != 0 || got != tt.want || r.stderr != "" {
			t.Errorf("%s: exit %d, keys %q, stderr %q", name, r.code, keys(r.stdout), r.stderr)
		}
	}
}

func TestTheSecondGet(t *testing.T) {
	for name, tt := range map[string]struct {
		first, second            string
		rejected, user, answered string
	}{
		"after a refusal":           {offersBasic, offersBasic, "id", "", "password="},
		"for the first user":        {offersBasic + "username=bob\n", offersBasic, "id", "bob", "password="},
		"with no new challenge":     {offersBasic, "", "id", "", "password="},
		"Bearer again":              {offersBearer, offersBearer, "id", "", "authtype=Bearer"},
		"Basic after a redirect":    {"", offersBasic, "id", "", "password="},
		"Bearer after a redirect":   {"", offersBearer, "", "", "authtype=Bearer"},
		"a host that never says it": {"", "", "", "", "authtype=Basic"},
	} {
		git := world{caller: transport, config: alone}
		state, _ := splitState(git.run("get", newGit+tt.first, cached, nil).stdout)
		r := git.run("get", newGit+"username=u\n"+tt.second+state+"state[]=other:answers=2\n", cached, nil)
		if got := r.asked[0]; got.Rejected != tt.rejected || got.Offered.Username != tt.user {
			t.Errorf("%s: rejected %q, as the user %q", name, got.Rejected, got.Offered.Username)
		}
		if !strings.Contains(r.stdout, tt.answered) || strings.Contains(r.stdout, "continue=") {
			t.Errorf("%s: keys %q", name, keys(r.stdout))
		}
	}
}

// git-lfs sends the state of its last answer with every get, whatever became of it.
func TestStateFromGitLFSIsNoRefusal(t *testing.T) {
	w, state := world{caller: lfs, config: alone}, ""
	for range 2 {
		r := w.run("get", newGit+state, cached, nil)
		want := wire.Request{
			Op: wire.Get, Client: credential.Git, Address: credential.Address{Scheme: "https", Host: "h.test"},
			Caller: lfs.id, Program: "git-lfs",
		}
		if r.code != 0 || !reflect.DeepEqual(r.asked, []wire.Request{want}) {
			t.Fatalf("exit %d, asked %+v", r.code, r.asked)
		}
		state, _ = splitState(r.stdout)
	}
}

func TestOnlyAFinalFailureStopsGit(t *testing.T) {
	final := &failure.Error{Kind: failure.Denial, Message: "refused", Final: true}
	r := run("get", oldGit, wire.Response{}, final)
	if r.code != 1 || r.stdout != "quit=1\n" || r.stderr != "credd: refused\n" {
		t.Errorf("got %+v", r)
	}
}

func TestTheDaemonHearsThatOurHeaderWorked(t *testing.T) {
	w := world{caller: transport, config: withStore}
	answer := w.run("get", newGit+offersBasic, fresh, nil).stdout
	r := w.run("store", oldGit+answer, wire.Response{}, nil)
	if len(r.asked) != 1 || !r.asked[0].Offered.Encoded.Equal(fresh.Credential.Basic()) {
		t.Errorf("asked %+v", r.asked)
	}
}

func TestWhichGitsDropTheHeader(t *testing.T) {
	for version, want := range map[string]bool{
		"2.45.3": false, "2.46.0": true, "git version 2.50.1 (Apple Git-155)\n": true, "2.53": true,
		"2.54.0": false, "3.46.0": false, "": false,
	} {
		if dropsHeader(version) != want {
			t.Errorf("%q: want %t", version, want)
		}
	}
}

func TestRequests(t *testing.T) {
	ask := func(op wire.Op, path string, offered credential.Credential) []wire.Request {
		return []wire.Request{{
			Op: op, Client: credential.Git, Address: credential.Address{Scheme: "https", Host: "h.test", Path: path}, Offered: offered,
		}}
	}
	var none credential.Credential
	for name, tt := range map[string]struct {
		args, stdin string
		want        []wire.Request
	}{
		"no final newline":        {"get", "protocol=https\nhost=h.test", ask(wire.Get, "", none)},
		"CRLF and a blank line":   {"get", "protocol=https\r\nhost=h.test\r\n\r\nhost=other\r\n", ask(wire.Get, "", none)},
		"arguments, unknown keys": {"--x y get", oldGit + "wwwauth[]=Basic realm=\"a\"\npath=a=b%2f\n", ask(wire.Get, "a=b%2f", none)},
		"a url":                   {"get", "url=https://h.test/a\n", ask(wire.Get, "a", none)},
		"erase by password":       {"erase", oldGit + "username=u\npassword=p\n", ask(wire.Erase, "", credential.Credential{Username: "u", Password: secret("p")})},
		"erase by credential":     {"erase", newGit + "authtype=Basic\ncredential=c\nephemeral=1\n", ask(wire.Erase, "", credential.Credential{AuthType: "Basic", Encoded: secret("c")})},
		"store": {"store", oldGit + "username=\noauth_refresh_token=r\npassword_expiry_utc=9\nephemeral=false\n",
			ask(wire.Store, "", credential.Credential{EmptyUsername: true, RefreshToken: secret("r"), Expires: time.Unix(9, 0)})},
		"erase of a header":      {"erase", oldGit + "username=credd-header:bob\n", ask(wire.Erase, "", credential.Credential{Username: "bob"})},
		"a long line":            {"get", oldGit + "wwwauth[]=" + strings.Repeat("x", wire.MaxInput-100), ask(wire.Get, "", none)},
		"ephemeral is not kept":  {"store", oldGit + "password=p\nephemeral=1\n", nil},
		"no host is no wildcard": {"get", "protocol=https\n", nil},
		"nor is no protocol":     {"get", "host=h.test\n", nil},
		"a future operation":     {"refresh", oldGit, nil},
	} {
		if r := run(tt.args, tt.stdin, wire.Response{}, nil); r.code != 0 || r.stdout+r.stderr != "" || !reflect.DeepEqual(r.asked, tt.want) {
			t.Errorf("%s: exit %d, stderr %q, asked %+v", name, r.code, r.stderr, r.asked)
		}
	}
}

func TestFailuresGiveACauseAndNoAnswer(t *testing.T) {
	for name, tt := range map[string]struct {
		stdin string
		resp  wire.Response
		err   error
		want  string
	}{
		"the rule failed":  {oldGit, wire.Response{}, failure.Denial.Failf("denied").WithHint("ask"), "credd: denied\nhint: ask\n"},
		"not key=value":    {oldGit + "c4n4ry\n", holding("", 0), nil, "key=value"},
		"a bare CR":        {oldGit + "password=c4n4ry\rhost=other\n", holding("", 0), nil, "CR"},
		"a NUL":            {oldGit + "password=c4n4ry\x00\n", holding("", 0), nil, "NUL"},
		"too much input":   {oldGit + "password=" + strings.Repeat("c4n4ry", wire.MaxInput/6), holding("", 0), nil, "1 MiB"},
		"a two-line value": {oldGit, holding("c4n4ry\nquit=1", 4), nil, "line break"},
	} {
		r := run("get", tt.stdin, tt.resp, tt.err)
		if r.code != 1 || r.stdout != "" || !strings.Contains(r.stderr, tt.want) || strings.Contains(r.stderr, "c4n4ry") {
			t.Errorf("%s: exit %d, keys %q, want %q on stderr and none of the input", name, r.code, keys(r.stdout), tt.want)
		}
	}
}

func TestCommandLine(t *testing.T) {
	for args, want := range map[string]string{
		"capability": "version 0\ncapability authtype\ncapability state\n",
		"--version":  "git-credential-vault dev\n",
		"-h":         usage,
	} {
		if r := run(args, "", wire.Response{}, nil); r.code != 0 || r.stdout != want {
			t.Errorf("%s: exit %d, stdout %q", args, r.code, r.stdout)
		}
	}
	if r := run("", "", wire.Response{}, nil); r.code != 2 || r.stdout != "" || r.stderr != usage {
		t.Errorf("no arguments: exit %d, stderr %q", r.code, r.stderr)
	}
}

func TestNoValueAddsALine(t *testing.T) {
	values := rapid.StringMatching(`(\n|\r|\x00|quit=1|url=https://x|.){0,3}`)
	seeded.Check(t, func(t *rapid.T) {
		if addsALine(rapid.SampledFrom([]string{oldGit, newGit}).Draw(t, "git"), values.Draw(t, "value"), rapid.Uint8().Draw(t, "where")) {
			t.Fatal("the value changed the lines of the answer")
		}
	})
}
