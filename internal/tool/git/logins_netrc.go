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
		Names: []string{".netrc", "netrc", "_netrc"},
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
			Line: e.Line, Index: i, Standing: credfile.Preferred,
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
		logins = append(logins, l)
	}
	return logins, err
}

const isDefault = "a `default` login is sent to every host"

func judgeNetrc(logins []*credfile.Login) {
	credfile.Shadow(logins, func(earlier, later *credfile.Login) bool {
		return later.URL != "" && earlier.Credential.Username == later.Credential.Username
	})
	at := slices.IndexFunc(logins, func(l *credfile.Login) bool { return l.Unfit == isDefault })
	for i, l := range logins {
		switch {
		case at < 0 || i == at:
		case i < at:
			l.Hides = append(l.Hides, logins[at])
		default:
			logins[at].Hide(l)
		}
	}
}

// markRivals holds back both logins where .netrc and a store disagree about a host.
// git sends the first, and turns to the second if the host refuses that, so the
// files do not say which of them works.
func markRivals(netrcs, stores []*credfile.Login) {
	firstByName := map[string]*credfile.Login{}
	for _, l := range slices.Backward(netrcs) {
		if l.InUse() && l.URL != "" {
			firstByName[l.Host()] = l
		}
	}
	judged := map[string]bool{}
	for _, stored := range stores {
		target, _ := stored.Target()
		first := firstByName[target.Name]
		if first == nil || !stored.InUse() || judged[stored.Pattern] {
			continue
		}
		judged[stored.Pattern] = true
		if first.Is(stored.Credential) {
			continue
		}
		reason := "git tries " + first.Where() + ", and " + stored.Where() +
			" if that is refused; remove the one that is out of date"
		for _, l := range slices.Concat(netrcs, stores) {
			if l.Pattern == stored.Pattern || l.Pattern == first.Pattern && l.Standing == credfile.Preferred {
				l.Unfit, l.Keep = reason, reason
			}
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
