package git

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/gitconfig"
	githelper "credd/internal/helper/git"
	"credd/internal/rule"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// WhyUnwired names what takes git past credd's helper.
func (m *Model) WhyUnwired(program string, pattern rule.Pattern, url string) (lookup.Fault, bool) {
	contacted, rewrite := m.rewrite(program, url)
	if rewrite.IsSet() && hostName(contacted) != hostName(url) || !isWeb(contacted) {
		where := "over ssh"
		if isWeb(contacted) {
			where = "from " + credential.ParseAddress(contacted).WithoutLogin()
		}
		return lookup.Fault{
			Detail: fmt.Sprintf("an insteadOf in %s has git fetch %s %s, where it does not ask credd",
				rewrite.Place(), url, where),
			Fix: "if that is not meant, remove that [url] section from " + rewrite.Place(), Minor: true,
		}, true
	}

	creddIn := func(b byHost) gitconfig.Setting {
		return b.at(url).Helpers(url).Where(gitconfig.Setting.IsCredd).Last()
	}
	named, outside, here := creddIn(m.configOf(program)), creddIn(m.outside), creddIn(m.here)
	fault := lookup.Fault{Detail: "git does not call credd for " + pattern.Text, Fix: m.wiringFix()}
	switch {
	case named.IsSet() && !filepath.IsAbs(named.Program()):
		fault = m.scope.NotOnPath(named.Program())
	case named.IsSet():
		fault.Detail = fmt.Sprintf("git runs %s, which is missing or is another program", named.Program())
	case outside.IsSet():
		_, reset := m.here.at(url).Credential(url, "helper").AfterReset()
		fault = lookup.Fault{
			Detail: fmt.Sprintf("%s turns credd's helper off for %s", reset.Place(), pattern.Text),
			Fix:    "take the empty `helper =` out of " + reset.Place(),
		}
	case here.IsSet():
		fault.Detail = fmt.Sprintf("credd's helper for %s is set only in %s, so module clones will miss it",
			pattern.Text, here.Place())
	}
	return fault, true
}

// Faults finds the other helpers beside credd's, and the logins that are written into URLs.
func (m *Model) Faults(program string, n wiring.Needs) []lookup.Fault {
	takesHeader := sync.OnceValue(func() bool { return githelper.TakesHeader(gitconfig.Version(os.Environ())) })
	config := m.configOf(program)
	var faults []lookup.Fault
	for _, pattern := range n.Git {
		url := pattern.URL("probe")
		helpers := config.at(url).Helpers(url)
		if !slices.ContainsFunc(helpers, gitconfig.Setting.IsCredd) {
			continue
		}
		if pattern.Segments != nil && !config.at(url).SendsPath(url) {
			faults = append(faults, lookup.Fault{
				Detail: fmt.Sprintf("git does not send the path that %s needs, since useHttpPath is off", pattern.Text),
				Fix:    m.wiringFix(),
			})
		}
		for _, other := range helpers {
			// A rule for every host is meant to leave the user's helpers in place.
			if !other.IsCredd() && (pattern.Labels != nil || !takesHeader()) {
				faults = append(faults, m.sharesHost(pattern, other, takesHeader()))
			}
		}
	}
	for _, helper := range config.at("").Helpers("https://probe") {
		if n.Remember && helper.Runs(gitconfig.StoreHelper) {
			faults = append(faults, lookup.Fault{
				Detail: helper.Title() + " writes to disk the logins that credd remembers",
				Fix:    "`credd import` moves its logins to Vault; then take that helper out of " + helper.Place(),
				Minor:  true,
			})
		}
	}
	return append(faults, loginsInURLs(config.all)...)
}

// sharesHost returns the fault of another helper to which git would hand a password.
func (m *Model) sharesHost(pattern rule.Pattern, other gitconfig.Setting, takesHeader bool) lookup.Fault {
	fault := lookup.Fault{Fix: m.wiringFix(), Minor: takesHeader}
	unserved := "this git, which takes no ready-made header,"
	if takesHeader {
		unserved = "a caller that takes no ready-made header, such as git-lfs before 3.6 or Go,"
	}
	fault.Detail = fmt.Sprintf("%s would be handed the password for %s, so %s gets no login",
		other.Title(), pattern.Text, unserved)
	switch {
	case pattern.Labels == nil:
		fault.Fix = "give each host a rule of its own, with `credd setup --rule HOST=PATH`"
	case m.scope.Volume == "" && other.Scope != gitconfig.System && other.Scope != gitconfig.Global:
		// git reads these after credd's own section, which therefore cannot drop them.
		fault.Fix = "put any login of that helper in Vault first; then take it out of " + other.Place()
	}
	return fault
}

// loginsInURLs returns the logins that git takes from a remote's URL, or from what an
// insteadOf makes of it.
func loginsInURLs(config gitconfig.Config) []lookup.Fault {
	var faults []lookup.Fault
	for _, s := range config {
		switch {
		case s.Is("remote", "url") && hasLogin(s.Value):
			clean := credential.ParseAddress(s.Value).WithoutLogin()
			faults = append(faults, lookup.Fault{
				Detail:  fmt.Sprintf("the URL of the remote %q has a login, which git takes in place of credd's", s.Subsection),
				Fix:     "git remote set-url -- " + failure.ShellWord(s.Subsection) + " " + failure.ShellWord(clean),
				RivalAt: clean, Minor: true,
			})
		case (s.Is("url", "insteadOf") || s.Is("url", "pushInsteadOf")) && hasLogin(s.Subsection):
			faults = append(faults, loginOfRewrite(s).AsRival(Program, credential.ParseAddress(s.Subsection).WithoutLogin()))
		}
	}
	return faults
}
