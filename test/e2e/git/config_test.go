//go:build e2e

package git

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"credd/internal/gitconfig"
	toolgit "credd/internal/tool/git"
	"credd/test/lab"
)

// No git here contacts a host: each only reads its config, or asks its helpers.
var (
	sections = []string{
		"https://h.test/team/app.git", "https://", "http://", "h.test", "H.test", "h.test:8443", "/team/app.git", "ci@",
		"https://h.test", "HTTPS://H.test:0443/", "https://h.test.", "https://h.test:8443", "http://h.test", "https://%68.test",
		"https://*.test", "https://*.h.test", "https://a*.h.test", "https://ci@h.test", "https://c%69:x@h.test/team", "https://@h.test",
		"https://h.test/team", "https://h.test/team/", "https://h.test/Team", "https://h.test/x/../team", "https://h.test/..",
		"https://h.test/t%65am", "https://h.test/a+b", "https://h.test/a%2bb", "https://h.test/a b", "https://h.test/%zz",
		"https://h.test/team?x", "https://[::1]:8443", "https://bücher.test", "https://a_b.test", "a_b.test", "https://h.test:0",
	}
	urls = []string{
		"https://h.test", "https://H.TEST.:443/team", "https://h.test:8443/team/app.git", "http://h.test/team/app.git",
		"https://ci@h.test/team/app.git", "https://h.test/teams/app.git", "https://h.test/team/../other", "https://h.test/a+b/c",
		"https://h.test/a%20b/c", "https://a.h.test/x", "https://[::1]:8443/x", "https://bücher.test/x", "https://a_b.test/x",
	}
)

func values(config gitconfig.Config) (found []string) {
	for _, s := range config {
		found = append(found, s.Value)
	}
	return found
}

func TestSectionsApplyAsInGit(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i, section := range sections {
		// The nth key of http is set by the first n sections, which shows which of them wins.
		fmt.Fprintf(&text, "[credential %s]\nhelper = \"!echo %d >&2 #\"\n[http %[1]s]\n", toolgit.Quote(section), i)
		for n := i; n < len(sections); n++ {
			fmt.Fprintf(&text, "k%d = %d\n", n, i)
		}
	}
	for _, version := range lab.GitVersions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			user := lab.NewUserWithoutCredd(t).Git(t, version)
			user.WriteFile(t, ".gitconfig", text.String())
			config, err := gitconfig.Read(gitconfig.Outside, user.Environ())
			if err != nil {
				t.Fatal(err)
			}
			for _, url := range urls {
				var ran []string
				for line := range strings.Lines(user.Stdin("url="+url+"\n").MustRun(t, "git", "credential", "reject").Stderr) {
					if _, err := strconv.Atoi(strings.TrimSpace(line)); err == nil {
						ran = append(ran, "!echo "+strings.TrimSpace(line)+" >&2 #")
					}
				}
				got := values(config.Helpers(url))
				if strings.Contains(url, "_") && version < "2.48" {
					got = values(config.PossibleHelpers("https", "a_b.test", "x"))
					got = slices.DeleteFunc(got, func(helper string) bool { return !slices.Contains(ran, helper) })
				}
				if !slices.Equal(got, ran) {
					t.Errorf("%s: got the helpers %q, and git ran %q", url, got, ran)
				}

				listed := strings.Split(user.Run(t, "git", "config", "--get-urlmatch", "http", url).Stdout, "\n")
				for n := range sections {
					key := "http.k" + strconv.Itoa(n) + " "
					want := ""
					if i := slices.IndexFunc(listed, func(line string) bool { return strings.HasPrefix(line, key) }); i >= 0 {
						want = strings.TrimPrefix(listed[i], key)
					}
					if got := config.HTTP(url, "k"+strconv.Itoa(n)).Last().Value; got != want {
						t.Errorf("%s: %sis %q, and git has %q", url, key, got, want)
					}
				}
			}
		})
	}
}
