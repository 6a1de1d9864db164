package daemon

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fsnotify/fsnotify"

	"credd/internal/config"
)

func ruleFor(host string) string { return fmt.Sprintf("rule %q { path = \"secret/a\" }\n", host) }

func (s *site) awaitRule(host string) {
	s.Helper()
	s.eventually("the rule for "+host, func() bool {
		rules := s.daemon.Broker.Config().Rules.All()
		return len(rules) == 1 && rules[0].Pattern.Text == host
	})
}

// As when a branch of one's dotfiles lacks the file.
func TestReloadingOutlivesTheTargetOfALink(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("dotfiles/credd.hcl", ruleFor("first.test"))
	s.link("etc/credd.hcl", "../dotfiles/credd.hcl")
	s.start()
	s.write("dotfiles/credd.hcl", ruleFor("second.test"))
	s.awaitRule("second.test")

	s.must(os.Remove(s.path("dotfiles/credd.hcl")))
	s.eventually("the failed reload", func() bool {
		return s.status().Config.ReloadError != ""
	})
	s.write("dotfiles/credd.hcl", ruleFor("third.test"))
	s.awaitRule("third.test")
}

func TestALinkOnTheWayToAFileIsWatched(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("etc/credd.hcl", `include = "company/*.hcl"`)
	s.write("releases/1/git.hcl", ruleFor("first.test"))
	s.write("releases/2/git.hcl", ruleFor("third.test"))
	s.link("releases/current", "1")
	s.link("etc/company/git.hcl", s.path("releases/current/git.hcl"))
	s.start()
	s.write("releases/1/git.hcl", ruleFor("second.test"))
	s.awaitRule("second.test")

	s.link("releases/current", "2")
	s.awaitRule("third.test")
	s.link("releases/current", "1")
	s.awaitRule("second.test")
}

func TestALinkFarAboveTheConfigIsWatched(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("releases/1/app/conf/credd.hcl", ruleFor("first.test"))
	s.write("releases/2/app/conf/credd.hcl", ruleFor("third.test"))
	s.link("current", "releases/1")
	s.link("etc", "current/app/conf")
	s.start()
	s.write("releases/1/app/conf/credd.hcl", ruleFor("second.test"))
	s.awaitRule("second.test")

	s.link("current", "releases/2")
	s.awaitRule("third.test")
	s.write("releases/2/app/conf/credd.hcl", ruleFor("fourth.test"))
	s.awaitRule("fourth.test")
}

// Each event in a watched folder wakes the daemon, and a home has many.
func TestNoFolderIsWatchedWithoutNeed(t *testing.T) {
	s := newSite(t)
	s.write("home/.config/credd/credd.hcl", "")
	s.link("home/.config/credd/a.hcl", "b.hcl")
	s.link("home/.config/credd/b.hcl", "a.hcl")
	dir, err := filepath.EvalSymlinks(s.path("home/.config/credd"))
	s.must(err)

	watched := folders{}
	watched.add(config.QuoteGlob(dir) + "/*.hcl")
	watched.add(config.QuoteGlob(dir) + "/missing/*.hcl")
	if got := slices.Collect(maps.Keys(watched)); !slices.Equal(got, []string{dir}) {
		t.Errorf("the watched folders are %q", got)
	}
	if !watched.matter(dir+"/missing") || watched.matter(dir+"/notes.txt") {
		t.Errorf("the names that matter are %q", watched[dir])
	}
}

// Any caller may ask for a reload, and a large config takes long to parse.
func TestAConfigThatHasNotChangedIsNotParsedAgain(t *testing.T) {
	s := newSite(t)
	s.write("etc/credd.hcl", ruleFor("first.test"))
	s.start()
	s.daemon.reloading.Lock()
	defer s.daemon.reloading.Unlock()
	c, err := s.daemon.reread()
	if err != nil || c != s.daemon.Broker.Config() {
		t.Errorf("it was parsed again: %v", err)
	}
}

// A select takes either of two cases that are ready, so this tries many times.
func TestAWatchThatIsBehindDoesNotBlameAStopOnTheSocket(t *testing.T) {
	s := newSite(t)
	s.write("etc/credd.hcl", ruleFor("a.test"))
	s.start()
	s.daemon.stop()
	s.daemon.finishClients()
	for range 30 {
		s.daemon.watch(new(fsnotify.Watcher))
	}
	if log := s.log.String(); strings.Contains(log, "has been removed") {
		t.Errorf("the stop was met with a warning:\n%s", log)
	}
}
