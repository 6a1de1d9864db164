// Package aws gives the AWS CLI, the SDKs and tofu a profile for each aws_profile
// block, whose credential_process is `credd aws`.
//
// AWS's config file cannot include another. So a command gets a copy of the user's
// with the profiles added, a sidecar's volume gets a file of its own, and in a home
// the user adds the lines.
package aws

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"credd/internal/failure"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// Tool is every client that reads AWS's shared config file.
type Tool struct{}

const (
	configVariable = "AWS_CONFIG_FILE"
	volumeConfig   = "aws/config"
)

// WireHome changes nothing, and notes the lines that the user's file lacks.
func (Tool) WireHome(p *wiring.Plan, n wiring.Needs) error {
	if len(n.AWSProfiles) == 0 {
		return nil
	}
	path := userConfig(p.Home)
	config, err := readSections(string(path))
	if err != nil {
		p.Notes = append(p.Notes, err)
	}
	var missing sections
	for _, profile := range n.AWSProfiles {
		if len(config.callersOf(profile.Name)) == 0 {
			missing = missing.withProfile(profile, program{bin: p.Bin})
		}
	}
	if len(missing) > 0 {
		p.Notes.Addf("add these lines to it, to the section if it is there already:\n"+
			strings.TrimSpace(missing.text()), "%s does not have all of credd's AWS profiles", path)
	}
	return nil
}

// UnwireHome notes the lines that the user added, since they are not credd's to remove.
func (Tool) UnwireHome(p *wiring.Plan) error {
	path := userConfig(p.Home)
	config, _ := readSections(string(path)) // No client can use a file that cannot be read.
	for _, s := range config {
		if s.calledProfile() != "" {
			p.Notes.Addf("remove its "+process+" line", "[%s] in %s still asks credd", s.header, path)
		}
	}
	return nil
}

// WireVolume writes a config file that has credd's profiles alone.
func (Tool) WireVolume(v *wiring.Volume, n wiring.Needs) error {
	if len(n.AWSProfiles) == 0 && !userfile.Exists(filepath.Join(v.Dir, volumeConfig)) {
		return nil
	}
	var config sections
	for _, profile := range n.AWSProfiles {
		config = config.withProfile(profile, program{bin: filepath.Join(v.Dir, "bin")})
	}
	err := v.Mkdir(filepath.Dir(volumeConfig), 0o755)
	if err != nil {
		return err
	}
	return v.Write(volumeConfig, strings.NewReader(wiring.Generated+config.text()), 0o644)
}

// withProfile makes credd the only source of a profile's keys. The profile keeps
// its other settings, such as the format of the CLI's output.
func (all sections) withProfile(profile wiring.AWSProfile, credd program) sections {
	s := all.find(profileHeader(profile.Name))
	s.remove(func(key string) bool { return isSource(key) || key == "aws_account_id" })
	s.set(process, credd.commandFor(profile.Name))
	if profile.Region != "" {
		s.set("region", profile.Region)
	}
	if slices.Contains(all, s) {
		return all
	}
	return append(all, s)
}

// A program is `credd aws` as a profile runs it.
type program struct {
	bin   string
	flags []string
}

func (p program) commandFor(name string) string {
	words := slices.Concat([]string{"aws"}, p.flags)
	if strings.HasPrefix(name, "-") {
		words = append(words, "--")
	}
	// The SDK for Go strips the quotes of a value that has one at each end, so the
	// first slash stays outside them.
	line := "/" + quoteWord(strings.TrimPrefix(filepath.Join(p.bin, "credd"), "/"))
	for _, word := range append(words, name) {
		line += " " + quoteWord(word)
	}
	return line
}

var (
	plainWord = regexp.MustCompile(`^[\w@+=:,./-]+$`)
	// After a space, either sign would start a comment of the config file.
	commentSigns = strings.NewReplacer("#", "''#", ";", "'';")
)

// quoteWord quotes for a shell, which the SDKs use, and for the CLI's own splitter.
func quoteWord(word string) string {
	if plainWord.MatchString(word) || word == shellProbe {
		return word
	}
	return commentSigns.Replace(failure.ShellWord(word))
}

var creddCall = regexp.MustCompile(`(?:^|[/'"\s])credd['"]?\s(?:.*\s)?aws\s(?:.*\s)?['"]?([^\s'"]+)['"]?$`)

// calledProfile returns the aws_profile that a section's process asks credd for, if any.
func (s *section) calledProfile() string {
	if s.profileName() == "" {
		return ""
	}
	return s.last(process).calledProfile()
}

func (s setting) calledProfile() string {
	call := creddCall.FindStringSubmatch(unquote(s.commandLine()))
	if call == nil || strings.Contains(call[0], "--"+StoredFlag) {
		return ""
	}
	return call[1]
}

// callersOf returns the sections that ask credd for an aws_profile. A user may
// have given them other names.
func (all sections) callersOf(name string) sections {
	return slices.DeleteFunc(slices.Clone(all), func(s *section) bool { return s.calledProfile() != name })
}
