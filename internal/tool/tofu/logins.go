package tofu

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/credfile/tofurc"
	"credd/internal/tool/wiring"
)

// Logins describes the tokens in the CLI configs of tofu and terraform. Both take
// such a token before they ask a helper, and of several for one host, the last.
func Logins() credfile.Finder {
	return credfile.Finder{
		Client:   credential.Tofu,
		Formats:  []*credfile.Format{loginFormat()},
		Find:     findLogins,
		Writable: true,
	}
}

func loginFormat() *credfile.Format {
	return &credfile.Format{
		Names: []string{".terraformrc", ".tofurc", "terraformrc", "tofurc", "credentials.tfrc.json"},
		Fits: func(text []byte) bool {
			return regexp.MustCompile(`(?m)^\s*credentials\s+"|"credentials"\s*:\s*\{`).Match(text)
		},
		Parse:   parseLogins,
		Judge:   lastWins,
		Without: tofurc.Without,
	}
}

func parseLogins(text []byte) ([]*credfile.Login, error) {
	file, err := tofurc.Parse(text)
	var logins []*credfile.Login
	for i, c := range file.Credentials {
		l := &credfile.Login{
			Client: credential.Tofu, Credential: credential.Credential{Password: c.Token},
			Line: c.Line, Index: i, Standing: credfile.Preferred,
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

// filesInForce returns the files that the program reads, in order.
func (p Program) filesInForce(home string) []string {
	if variable, file := Override(); variable != "" {
		return []string{file}
	}
	return p.ConfigFiles(home)
}

func findLogins(home string) []*credfile.File {
	programs := []Program{OpenTofu, Terraform}
	var paths []string
	for _, p := range programs {
		paths = slices.Concat(paths, p.filesInForce(home), p.ConfigFiles(home))
	}
	files := loginFormat().Read(paths...)

	// A token is in use if either program takes it.
	reasons := map[*credfile.Login][]string{}
	for _, p := range programs {
		var read []*credfile.Login
		for _, path := range p.filesInForce(home) {
			i := slices.IndexFunc(files, func(f *credfile.File) bool { return f.IsAt(path) })
			if i >= 0 {
				read = append(read, files[i].Logins...)
			}
		}
		read = slices.DeleteFunc(read, func(l *credfile.Login) bool { return l.URL == "" })
		lastWins(read)
		unwired := p.whyUnwired(home)
		for _, l := range read {
			reasons[l] = append(reasons[l], l.Unused)
			l.Unused, l.Unwired = "", cmp.Or(l.Unwired, unwired)
		}
	}

	variable, _ := Override()
	for _, l := range credfile.Logins(files) {
		switch name := variableSetFor(l.Host()); {
		case l.URL == "":
		case len(reasons[l]) == 0:
			l.Unused = "this file is not read while " + variable + " is set"
			l.Unwired = l.Unused
		case name != "":
			l.Unused = name + " is used in its place"
		case !slices.Contains(reasons[l], ""):
			l.Unused = reasons[l][0]
		}
	}
	return files
}

// variableSetFor returns the name of the TF_TOKEN_ variable that is set for a host.
func variableSetFor(host string) string {
	hosts := tokenVariables()
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if strings.EqualFold(hosts[name], host) {
			return name
		}
	}
	return ""
}

// whyUnwired returns "" if the program calls credd's helper, and no other.
func (p Program) whyUnwired(home string) string {
	var helpers []string
	for _, path := range p.filesInForce(home) {
		file, _ := ReadConfig(path) // a broken file names none
		helpers = append(helpers, file.Helpers...)
	}
	isLinked := slices.ContainsFunc(p.PluginDirs(home), func(dir string) bool {
		return wiring.IsHelper(filepath.Join(dir, wiring.TofuHelperLink), wiring.TofuHelper)
	})
	if isLinked && slices.Equal(slices.Compact(helpers), []string{wiring.HelperName}) {
		return ""
	}
	return string(p) + " does not call credd's helper; see `credd doctor`"
}
