package tofu

import (
	"regexp"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/tofurc"
	"credd/internal/failure"
	"credd/internal/tool/wiring"
)

// Formats returns the CLI config of tofu and terraform. Both take a token there before
// they ask a helper, and of several for one host, the last.
func Formats() []*credfile.Format { return []*credfile.Format{loginFormat()} }

func loginFormat() *credfile.Format {
	format := &credfile.Format{
		Client: credential.Tofu,
		Names:  []string{".terraformrc", ".tofurc", "terraformrc", "tofurc", "credentials.tfrc.json"},
		Fits: func(text []byte) bool {
			return regexp.MustCompile(`(?m)^\s*credentials\s+"|"credentials"\s*:\s*\{`).Match(text)
		},
		Parse:   parseLogins,
		Judge:   lastWins,
		Without: tofurc.Without,
	}
	if wiring.Installed(Terragrunt) {
		format.Caveat = failure.Fault.Failf("terragrunt asks no helper for a tfr:// source, and so no longer has those tokens").
			WithHint("give it one with `credd run --env TF_TOKEN_HOST=HOST`; `credd check` prints the whole command")
	}
	return format
}

func parseLogins(text []byte) ([]*credfile.Login, error) {
	file, err := tofurc.Parse(text)
	var logins []*credfile.Login
	for i, c := range file.Credentials {
		l := &credfile.Login{
			Client: credential.Tofu, Credential: credential.Credential{Password: c.Token},
			Line: c.Line, Index: i,
		}
		if c.HasMore {
			l.Keep = "its block holds more than the token, which alone was imported"
		}
		target, err := credential.ParseTarget(credential.Tofu, c.Host)
		if err != nil || strings.Contains(c.Host, "/") {
			l.Unused = "its label is not a host's name"
		} else {
			l.URL, l.Pattern = target.Host(), target.Host()
		}
		logins = append(logins, l)
	}
	return logins, err
}

func lastWins(logins []*credfile.Login) {
	backward := slices.Clone(logins)
	slices.Reverse(backward)
	credfile.Shadow(backward, func(_, _ *credfile.Login) bool { return true })
}
