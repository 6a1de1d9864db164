package tool

import (
	"slices"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/rule"
	"credd/internal/tool/aws"
	"credd/internal/tool/docker"
	"credd/internal/tool/git"
	"credd/internal/tool/lookup"
	"credd/internal/tool/tofu"
)

// A Machine is the config of every tool, as one process sees it. It is for one
// goroutine at a time.
type Machine struct {
	lookup.Scope
	Git    *git.Model
	Docker *docker.Model
	Tofu   *tofu.Model

	models   []lookup.Model
	programs []Program
	byName   map[string]Program
}

// A Program is a program together with its tool's config.
type Program struct {
	lookup.Program
	Model lookup.Model
}

// Sources returns where the program looks for a login to url, in order.
func (p Program) Sources(url string) lookup.Sources { return p.Model.Sources(p.Name, url) }

// Read reads the config of every tool.
func Read(scope lookup.Scope) *Machine {
	m := &Machine{Scope: scope, Git: git.Read(scope), Docker: docker.Read(scope)}
	m.byName = map[string]Program{}
	m.Tofu = tofu.Read(scope, m.Docker)
	m.models = []lookup.Model{m.Git, m.Docker, m.Tofu, aws.Read(scope)}
	for _, model := range m.models {
		for _, p := range model.Programs() {
			m.byName[p.Name] = Program{p, model}
			if p.Present || p.OwnsFiles {
				m.programs = append(m.programs, m.byName[p.Name])
			}
		}
	}
	return m
}

// Programs lists those of every tool that are on this machine, or own a file there.
func (m *Machine) Programs() []Program { return m.programs }

// Program returns the one of this name, wherever it is. The name is one of a tool's constants.
func (m *Machine) Program(name string) Program { return m.byName[name] }

// Files returns the files of logins that exist.
func (m *Machine) Files() []*credfile.File {
	var files []*credfile.File
	for _, model := range m.models {
		files = append(files, model.Files()...)
	}
	return files
}

// URLs lists, each once, those for which some tool's config has something of their own.
func (m *Machine) URLs() []string {
	var urls []string
	for _, model := range m.models {
		urls = append(urls, model.URLs()...)
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

// Displaced returns what wiring a client's rule would put out of use, in any tool.
func (m *Machine) Displaced(client credential.Client, pattern rule.Pattern) []lookup.Displaced {
	var displaced []lookup.Displaced
	for _, model := range m.models {
		displaced = append(displaced, model.Displaced(client, pattern)...)
	}
	return displaced
}

// Formats lists the kinds of file from which logins can be moved.
func Formats() []*credfile.Format {
	return slices.Concat(git.Formats(), docker.Formats(), tofu.Formats())
}

// Reads reports whether some program has an entry among its sources.
func (m *Machine) Reads(l *credfile.Login) bool {
	isIt := func(s lookup.Source) bool { return s.Entry == l }
	return slices.ContainsFunc(m.programs, func(p Program) bool {
		return p.Client == l.Client && slices.ContainsFunc(p.Sources(l.Request()), isIt)
	})
}
