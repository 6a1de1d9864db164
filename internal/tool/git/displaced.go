package git

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/gitconfig"
	"credd/internal/rule"
	"credd/internal/tool/lookup"
	"credd/internal/userfile"
)

// Displaced returns the helpers that credd's section for a pattern drops, each
// `store` as its lines for those hosts. A rule for every host drops none.
func (m *Model) Displaced(client credential.Client, pattern rule.Pattern) []lookup.Displaced {
	if client != credential.Git || pattern.Labels == nil {
		return nil
	}
	url := pattern.URL("probe")
	usual := m.outside.at(url).Helpers(url)
	if len(usual) == 1 && usual[0].IsCredd() && usual[0].Subsection != "" {
		return nil // that section is there already
	}
	partial := m.partial().at(url).Credential(url, "helper").Where(func(p gitconfig.Setting) bool {
		return !slices.ContainsFunc(usual, func(s gitconfig.Setting) bool { return s.Value == p.Value })
	})

	var displaced []lookup.Displaced
	for i, helper := range slices.Concat(usual, partial) {
		d := lookup.Displaced{Source: m.sourceOf(helper)}
		if i >= len(usual) {
			d.OnlyFor = "some repositories"
		}
		switch {
		case helper.IsCredd(), helper.Runs(gitconfig.CacheHelper):
		case helper.Runs(gitconfig.StoreHelper):
			for _, s := range m.stores.readBy(gitconfig.Config{helper}) {
				for _, l := range s.matching(pattern) {
					d.Source = lookup.OfEntry(l)
					displaced = append(displaced, d)
				}
			}
		default:
			d.Mirrors = helper.Runs("git-credential-osxkeychain") || helper.Runs("git-credential-libsecret")
			displaced = append(displaced, d)
		}
	}
	return displaced
}

// matching returns the lines for the hosts of a pattern.
func (s *store) matching(pattern rule.Pattern) []*credfile.Login {
	name, isExact := pattern.ExactName()
	logins := s.byName[name]
	if !isExact {
		logins = slices.Concat(slices.Collect(maps.Values(s.byName))...)
		slices.SortFunc(logins, func(a, b *credfile.Login) int { return a.Index - b.Index })
	}
	return slices.DeleteFunc(slices.Clone(logins), func(l *credfile.Login) bool {
		target, _ := l.Target()
		return target.HTTP != pattern.HTTP || !pattern.MatchesHost(target)
	})
}

// partialHelpers returns the user's helpers that are under an includeIf, or in a
// section with a path or a user. Each is given the URL of its whole host.
func partialHelpers(config gitconfig.Config) gitconfig.Config {
	narrow := config.Where(func(s gitconfig.Setting) bool {
		return strings.TrimSuffix(s.Subsection, "/") != strings.TrimSuffix(wholeHostOf(s.Subsection), "/")
	})
	helpers := slices.Concat(narrow, conditionalSettings(config, map[string]bool{})).
		Named("credential", "helper").
		Where(func(s gitconfig.Setting) bool { return s.Value != "" && !s.IsCredd() })
	for i := range helpers {
		helpers[i].Subsection = wholeHostOf(helpers[i].Subsection)
	}
	return helpers
}

// wholeHostOf returns a section's URL without its user and path.
func wholeHostOf(section string) string {
	_, host := credential.CutUser(credential.ParseAddress(section).Host)
	if scheme, _, hasScheme := strings.Cut(section, "://"); hasScheme {
		return scheme + "://" + host
	}
	return host
}

// conditionalSettings returns those of the files that includeIf names, whatever its
// condition. It reads none that is in seen.
func conditionalSettings(config gitconfig.Config, seen map[string]bool) gitconfig.Config {
	var settings gitconfig.Config
	for _, include := range config.Named("includeIf", "path") {
		path := userfile.ExpandHome(include.Value, os.Getenv("HOME"))
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(include.File), path)
		}
		if !seen[path] {
			seen[path] = true
			included, _ := gitconfig.ReadFile(path, os.Environ()) // git runs no helper beside a broken file
			settings = slices.Concat(settings, included, conditionalSettings(included, seen))
		}
	}
	return settings
}
