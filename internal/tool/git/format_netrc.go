package git

import (
	"regexp"
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/netrc"
	"credd/internal/failure"
)

func netrcFormat() *credfile.Format {
	return &credfile.Format{
		Client: credential.Git,
		Names:  []string{".netrc", "netrc", "_netrc"},
		Fits: func(text []byte) bool {
			return regexp.MustCompile(`(?im)^\s*machine\s+\S+\s+(login|password)\s`).Match(text)
		},
		Parse:      parseNetrc,
		Judge:      judgeNetrc,
		Without:    withoutEntries,
		SharedWith: "curl and pip",
		Caveat: failure.Fault.
			Failf("curl and pip no longer have those logins, and git has them only for https on port 443").
			WithHint("give curl `--netrc-file <(credd get --format netrc URL)`, " +
				"and git a rule for any other port"),
	}
}

// parseNetrc takes each machine for its https port. netrc itself has neither
// schemes nor ports, but a rule that had none would send the login over plain http.
func parseNetrc(text []byte) ([]*credfile.Login, error) {
	entries, err := netrc.ParseStrictly(text)
	var logins []*credfile.Login
	for i, e := range entries {
		if !e.Credential.Password.IsSet() {
			continue
		}
		l := &credfile.Login{
			Client: credential.Git, Credential: e.Credential,
			Line: e.Line, Index: i,
		}
		name, err := credential.NormalName(e.Machine)
		switch {
		case e.Default:
			l.Unfit = isDefault
		case err != nil:
			l.Unused = "curl takes only a host's name after `machine`, with no scheme or port"
		default:
			l.URL, l.Pattern = "https://"+name, name
		}
		if e.HasMore {
			l.Keep = "it also has an `account` or a second password, which was not imported"
		}
		if e.Doubt != "" && !e.Default {
			l.Unfit, l.Keep = e.Doubt, e.Doubt
		}
		logins = append(logins, l)
	}
	return logins, err
}

const isDefault = "a `default` login is sent to every host"

func judgeNetrc(logins []*credfile.Login) {
	credfile.Shadow(logins, func(earlier, later *credfile.Login) bool {
		return later.URL != "" && earlier.Credential.Username == later.Credential.Username
	})
	if at := slices.IndexFunc(logins, func(l *credfile.Login) bool { return l.Unfit == isDefault }); at >= 0 {
		for _, later := range logins[at+1:] {
			logins[at].Hide(later)
		}
	}
}

func withoutEntries(text []byte, indexes []int) ([]byte, error) {
	entries, err := netrc.Parse(text)
	if err != nil {
		return nil, err
	}
	var gone []netrc.Entry
	for _, i := range indexes {
		gone = append(gone, entries[i])
	}
	return netrc.Without(text, gone), nil
}
