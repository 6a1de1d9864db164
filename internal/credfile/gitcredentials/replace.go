package gitcredentials

import (
	"slices"
	"strings"

	"credd/internal/credential"
)

// Replace returns text with another password for the account that [Lookup] finds.
// A request with no path also reaches the host's other lines that have the same login.
// Every other byte stays. It returns false if the file has no line for that account.
func Replace(text []byte, r Request, password credential.Secret) ([]byte, bool) {
	entries := Parse(text)
	i := Lookup(entries, r)
	if i < 0 || entries[i].Err != nil || r.Username != "" && entries[i].Username != r.Username {
		return text, false
	}
	old, chosen := entries[i], entries[i:i+1]
	if target, err := old.Scope(); err == nil && r.Path == "" {
		logins, _ := onHost(entries, target)
		chosen = nil
		for _, l := range logins {
			if l.Username == old.Username && l.Password.Equal(old.Password) {
				chosen = append(chosen, *l.Entry)
			}
		}
	}
	lines := slices.Collect(strings.Lines(string(text)))
	for _, e := range chosen {
		if e.Password.Len() == 0 && len(e.Username) >= credential.ShortestToken && r.Username == "" {
			e.Username = password.Reveal() // the host takes its token in the user's place
		} else {
			e.Password = password
		}
		lines[e.Line-1] = withLogin(lines[e.Line-1], e)
	}
	return []byte(strings.Join(lines, "")), true
}

// withLogin returns a line that has a login, with e's in its place.
func withLogin(line string, e Entry) string {
	scheme, rest, _ := strings.Cut(line, "://")
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + encode(e.Username, "") + ":" + encode(e.Password.Reveal(), "") +
		rest[strings.LastIndexByte(authority, '@'):]
}

// Append returns text with a last line for e, so that the host's first account stays first.
func Append(text []byte, e Entry) []byte {
	kept, end := string(text), "\n"
	if strings.Contains(kept, "\r\n") {
		end = "\r\n"
	}
	if kept != "" && !strings.HasSuffix(kept, "\n") {
		kept += end
	}
	return []byte(kept + strings.TrimSuffix(Render(e).Reveal(), "\n") + end)
}
