package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/gitconfig"
	"credd/internal/wire"
)

// helpers are those that git might hand a login for an address to.
type helpers struct {
	address       credential.Address
	credd, others gitconfig.Config
}

// helpersFor looks at each config by which git may approve the login, and returns the
// first list that has a rival in it.
func (r invocation) helpersFor(config gitconfig.Config, address credential.Address, from caller) helpers {
	own := helpersIn(config, "", address)
	if own.hasRival() {
		return own
	}
	// Where git cannot list its config, it runs no helper.
	if folder, env, differs := from.outerPlace(); differs {
		there, _ := r.gitConfig(folder, env)
		if outer := helpersIn(there, folder, address); outer.hasRival() {
			return outer
		}
	}
	if own.onlyCredd() && from.otherFolder != "" {
		there, _ := r.gitConfig(from.otherFolder, os.Environ())
		own.others = there.PossibleHelpers(address.Scheme, address.Host, address.Path).
			Where(func(s gitconfig.Setting) bool { return !s.IsCredd() })
	}
	return own
}

// helpersIn takes the config that git has in a folder, which is empty for the helper's own.
func helpersIn(config gitconfig.Config, folder string, address credential.Address) helpers {
	h := helpers{address: address}
	for _, s := range config.PossibleHelpers(address.Scheme, address.Host, address.Path) {
		if s.IsCredd() {
			h.credd = append(h.credd, s)
		} else {
			h.others = append(h.others, placed(s, folder))
		}
	}
	return h
}

// placed gives a setting's file its full path, since git runs a helper in another
// folder than the user's, and perhaps in a submodule.
func placed(s gitconfig.Setting, folder string) gitconfig.Setting {
	if filepath.IsAbs(s.File) {
		folder = ""
	}
	if path, err := filepath.Abs(filepath.Join(folder, s.File)); err == nil && s.File != "" {
		s.File = path
	}
	return s
}

func (h helpers) onlyCredd() bool { return len(h.credd) > 0 && len(h.others) == 0 }

// hasRival reports whether a helper that does not run credd might get the login.
func (h helpers) hasRival() bool { return !h.onlyCredd() && !h.wrapCredd() }

// wrapCredd reports whether git has one helper at most, which is not credd's and so
// must be what ran it.
func (h helpers) wrapCredd() bool {
	return len(h.credd) == 0 && !slices.ContainsFunc(h.others, func(s gitconfig.Setting) bool {
		return s.Value != h.others[0].Value
	})
}

// refusal says why the answer in resp is withheld.
func (h helpers) refusal(resp wire.Response, cause string) error {
	var titles []string
	for _, s := range h.others {
		titles = append(titles, s.Title())
	}
	if len(titles) == 0 {
		titles = []string{"a helper that is not in the config that credd sees"}
	}
	return failure.Fault.
		Failf("gave no login for %q: %s, and git would hand that to %s",
			h.address.Host, cause, strings.Join(slices.Compact(titles), " and ")).
		WithHint("%s", h.fix(resp))
}

// fix returns how to make credd the host's only helper. The user's own helpers serve
// other hosts too, so it overrules those, and removes only a repository's.
func (h helpers) fix(resp wire.Response) string {
	// A section for the host follows all files in the wiring of `run` and of a sidecar.
	wiredLast := h.credd.Last().Scope == gitconfig.Command && h.credd.Last().File != ""
	switch {
	case len(h.credd) == 0:
		return "make the helper that runs credd the only one for this host, with an empty `helper =` before it"
	case h.others.Last().Scope == gitconfig.Command:
		return "take that helper out of " + h.others.Last().Place()
	case resp.ForAnyHost && wiredLast && resp.FlagPath != "":
		return "add " + h.ruleFlag(resp) + " to the command that starts credd"
	case resp.ForAnyHost && wiredLast:
		return "give this host a rule of its own in credd's config"
	}
	var first string
	var commands []string
	for _, s := range h.others {
		switch {
		case s.Scope == gitconfig.Local, s.Scope == gitconfig.Worktree:
			commands = append(commands, s.UnsetCommand())
		case resp.FlagPath != "":
			commands = append(commands, "credd setup "+h.ruleFlag(resp))
		case resp.ForAnyHost:
			first = "give this host a rule of its own in credd's config, and then: "
			fallthrough
		default:
			commands = append(commands, "credd setup") // which moves its own sections last
		}
	}
	return first + strings.Join(withoutRepeats(commands), " && ")
}

func (h helpers) ruleFlag(resp wire.Response) string {
	pattern := strings.TrimPrefix(h.address.Scheme+"://"+h.address.Host, "https://")
	return "--rule " + failure.ShellWord(pattern+"="+resp.FlagPath)
}

func withoutRepeats(all []string) (unique []string) {
	for _, s := range all {
		if !slices.Contains(unique, s) {
			unique = append(unique, s)
		}
	}
	return unique
}

// checkUsername fails if a repository or -c asks for another account than the
// secret's. A global username is no such choice, since it is there for every host.
func checkUsername(config gitconfig.Config, request wire.Request, inSecret string) error {
	wanted, address := request.Offered.Username, request.Address
	if wanted == "" || strings.EqualFold(wanted, inSecret) {
		return nil
	}
	for _, s := range config.PossibleUsernames(address.Scheme, address.Host, address.Path) {
		isChoice := s.Scope == gitconfig.Local || s.Scope == gitconfig.Worktree || s.Scope == gitconfig.Command
		if isChoice && s.Value == wanted {
			// Neither name is shown, since either may be a token.
			return failure.Fault.
				Failf("gave no login for %q: credential.username in %s asks for another user than the one in Vault",
					address.Host, placed(s, "").Place()).
				WithHint("to use Vault's login, remove that setting; to use this account, give its repositories " +
					"a rule of their own")
		}
	}
	return nil
}
