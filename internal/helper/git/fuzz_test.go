package git

import (
	"slices"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/gitconfig"
	"credd/internal/helper"
	"credd/internal/wire"
)

type result struct {
	code           int
	stdout, stderr string
	asked          []wire.Request
}

// A world is what the helper finds around it.
type world struct {
	caller  caller
	config  gitconfig.Config
	version string
}

var (
	transport = caller{id: "1@1", program: "git", isTransport: true}
	lfs       = caller{id: "2@1", program: "git-lfs"}

	alone     = listing("vault")
	withStore = listing("store", "vault")
)

func listing(values ...string) (config gitconfig.Config) {
	for _, value := range values {
		config = append(config, gitconfig.Setting{
			Section: "credential", Name: "helper", Value: value, Scope: gitconfig.Global, File: "/home/.gitconfig",
		})
	}
	return config
}

func run(args, stdin string, resp wire.Response, err error) result {
	return world{}.run(args, stdin, resp, err)
}

func (w world) run(args, stdin string, resp wire.Response, err error) result {
	var (
		r        result
		out, log strings.Builder
	)
	r.code = invocation{
		Stdio: helper.Stdio{In: strings.NewReader(stdin), Out: &out, Err: &log},
		ask: func(req wire.Request) (wire.Response, error) {
			r.asked = append(r.asked, req)
			return resp, err
		},
		findCaller: func(query) caller { return w.caller },
		gitConfig:  func(string, []string) (gitconfig.Config, error) { return w.config, nil },
		gitVersion: func() string { return w.version },
	}.main(strings.Fields(args))
	r.stdout, r.stderr = out.String(), log.String()
	return r
}

// keys returns those of the lines that a reader would see, were it to end a line
// at CR and NUL too.
func keys(output string) []string {
	var keys []string
	for _, line := range strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' || r == 0 }) {
		key, _, _ := strings.Cut(line, "=")
		keys = append(keys, key)
	}
	return keys
}

// holding returns an answer with text in each of the fields that the bits of where pick.
func holding(text string, where uint8) wire.Response {
	var v [6]string
	for i := range v {
		if v[i] = "x"; where&(1<<i) != 0 {
			v[i] += text
		}
	}
	secret := credential.NewSecret
	return wire.Response{Found: true, Remembered: where&(1<<len(v)) != 0, ValueID: v[0], Credential: credential.Credential{
		Username: v[1], Password: secret(v[2]), AuthType: v[3], Encoded: secret(v[4]), RefreshToken: secret(v[5]),
	}}
}

// addsALine reports whether text changes which lines git is given. A refusal
// that prints nothing adds none.
func addsALine(stdin, text string, where uint8) bool {
	w := world{caller: transport}
	if where&128 != 0 {
		w.config = alone
	}
	got, plain := w.run("get", stdin, holding(text, where), nil), w.run("get", stdin, holding("", where), nil)
	if got.code == 1 && !credential.FitsLine(text) {
		return got.stdout != ""
	}
	return got.code != plain.code || !slices.Equal(keys(got.stdout), keys(plain.stdout))
}

func FuzzProtocol(f *testing.F) {
	f.Add("protocol=https\nhost=h.test\npath=a/b.git\n", "p\nhost=other", uint8(4))
	f.Add("capability[]=authtype\r\ncapability[]=state\r\nurl=https://h.test/a\r\n\r\n", "a\rb", uint8(127))
	f.Add("protocol=https\nhost=h\nstate[]=credd:answers=1\nwwwauth[]=Bearer a=\"b\"\npassword_expiry_utc=9\nephemeral=1\nusername=\n", "=", uint8(2))
	f.Add("protocol=https\nhost=a\rhost=b\n", "", uint8(0))
	refusal := run("get", "no equals sign", wire.Response{}, nil).stderr
	f.Fuzz(func(t *testing.T, stdin, text string, where uint8) {
		if addsALine(stdin, text, where) {
			t.Error("a value changed the lines of the answer")
		}
		r := run("erase", stdin, wire.Response{}, nil)
		if r.stdout != "" || r.stderr != "" && r.stderr != refusal && len(stdin) <= wire.MaxInput {
			t.Error("the output depends on the text of the input")
		}
		for _, req := range r.asked {
			a := req.Address
			if a.Scheme == "" || !credential.FitsLine(a.Scheme+a.Host+a.Path+req.Offered.Username+req.Offered.Password.Reveal()) {
				t.Error("the daemon was given a line break, or no protocol")
			}
		}
	})
}
