package credential

import (
	"strings"
	"testing"
)

func (t Target) url() string {
	scheme := "https://"
	if t.HTTP {
		scheme = "http://"
	}
	return scheme + strings.Join(append([]string{t.Host()}, t.Path...), "/")
}

// normalFormFlaw returns what is wrong with the way url is normalised, if anything.
func normalFormFlaw(url string) string {
	for _, client := range Clients {
		target, err := ParseTarget(client, url)
		if err != nil {
			if text := err.Error(); text != errScheme.Error() && text != errHost.Error() && text != errPort.Error() {
				return "the error is not one of those that quote nothing"
			}
			continue
		}
		if !target.IsIP() && (!IsWord(target.Name) || strings.Contains("."+target.Name+".", "..")) {
			return "the host could leave a Vault path: " + target.Name
		}
		again, err := ParseTarget(client, target.url())
		if err != nil || again.url() != target.url() || !again.Contains(target) {
			return string(client) + ": " + target.url() + " is not its own normal form"
		}
	}
	return ""
}

func FuzzTarget(f *testing.F) {
	for _, url := range []string{
		"https://Git.Example.TEST.:0443/A/b.git/", "http://r.test:443", "http://r.test:80/v2/", "[::FFFF:1.2.3.4]:5000",
		"Bücher.test/ä/../x", "xn--bcher-kva.test", DockerHubIndex, "u:p@h.test", "a。test。", "ssh://h", "0\xff", "aℵ.test", "",
	} {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		if flaw := normalFormFlaw(url); flaw != "" {
			t.Error(flaw)
		}
	})
}
