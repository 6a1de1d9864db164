package aws

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
)

// cli stands for the AWS CLI and the SDKs, which read the same files.
const cli = "aws"

// A Model is AWS's config. Its clients ask for a profile by name, and never for a
// host, so no rule bears on them.
type Model struct{ scope lookup.Scope }

// Read returns the model. Few people have profiles of credd's, so it reads no file yet.
func Read(scope lookup.Scope) Model { return Model{scope} }

// Programs lists the one way of reading the files.
func (Model) Programs() []lookup.Program {
	return []lookup.Program{{Name: cli, Heading: cli, Client: credential.AWS, Present: true}}
}

// Sources takes the name of a profile in place of a URL.
func (m Model) Sources(_, profile string) lookup.Sources {
	var sources lookup.Sources
	for _, key := range KeySources(m.scope.Home, profile) {
		source := lookup.Source{Kind: lookup.Setting, What: key.Setting, Place: key.File + ":" + strconv.Itoa(key.Line)}
		switch {
		case key.Variable != "":
			source = lookup.Source{Kind: lookup.Variable, What: key.Variable}
		case key.CreddProfile != "":
			source.Kind = lookup.Credd
		}
		sources = append(sources, source)
	}
	return sources
}

// Faults finds each of credd's profiles in the config, and what a client takes in its place.
func (m Model) Faults(_ string, n wiring.Needs) []lookup.Fault {
	path := userConfig(m.scope.Home)
	config, err := readSections(string(path))
	if err != nil {
		return []lookup.Fault{lookup.FaultOf(err)}
	}
	var faults []lookup.Fault
	for _, profile := range n.AWSProfiles {
		callers := config.callersOf(profile.Name)
		if len(callers) == 0 {
			fault := lookup.Fault{
				Detail: fmt.Sprintf("no profile in %s runs `credd aws %s`", path, profile.Name),
				Fix:    "add the lines that `credd setup` prints to " + string(path),
			}
			if m.scope.Volume != "" {
				fault.Fix = m.scope.WiringFix(configVariable + "=" + filepath.Join(m.scope.Volume, volumeConfig))
			}
			faults = append(faults, fault)
		}
		for _, caller := range callers {
			before, _ := m.Sources(cli, caller.profileName()).BeforeCredd()
			if key, found := caller.otherSource(); found && !slices.ContainsFunc(before, isSetting) {
				// The SDKs take less of a setting than the CLI does for a source of keys.
				before = append(before, lookup.Source{Kind: lookup.Setting, What: key, Place: "[" + caller.header + "] of " + string(path)})
			}
			for _, source := range before {
				faults = append(faults, winsOver(source, profile.Name))
			}
		}
	}
	return faults
}

func isSetting(s lookup.Source) bool { return s.Kind == lookup.Setting }

func winsOver(source lookup.Source, profile string) lookup.Fault {
	if source.Kind == lookup.Variable {
		return lookup.Fault{
			Detail: source.What + " is set, and wins over credd's AWS profiles unless the client is given " +
				"one by --profile or `profile =`",
			Fix: "unset " + failure.ShellWord(source.What), RivalAt: profile, Minor: true,
		}
	}
	return lookup.Fault{
		Detail: fmt.Sprintf("%s wins over credd's profile %q", source, profile),
		Fix:    "move that source of keys to a profile of another name",
	}
}

// URLs lists none.
func (Model) URLs() []string { return nil }

// Files lists none: keys are not logins for a host, and import leaves them.
func (Model) Files() []*credfile.File { return nil }

// Displaced returns nothing, since setup changes none of AWS's files.
func (Model) Displaced(credential.Client, rule.Pattern) []lookup.Displaced { return nil }

// WhyUnwired returns false for every rule.
func (Model) WhyUnwired(string, rule.Pattern, string) (lookup.Fault, bool) {
	return lookup.Fault{}, false
}
