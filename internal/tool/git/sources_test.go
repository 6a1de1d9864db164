package git

import (
	"testing"

	"credd/internal/tool/lookup/lookuptest"
)

func TestSources(t *testing.T) {
	const (
		store  = "[credential]\nhelper = store\n"
		stored = "https://me:1@a.test/other\nhttps://bob:2@a.test/team/app\nhttp://me:3@a.test\n"
	)
	home := func(config, url string, want ...string) lookuptest.Case {
		files := lookuptest.Files{".gitconfig": config, ".git-credentials": stored, "own": "https://me:4@a.test\n"}
		files[".netrc"] = "machine n.test login me password 5\n"
		return lookuptest.Case{Files: files, Program: Program, URL: url, Want: want}
	}
	const url = "https://a.test/team/app"
	lookuptest.Run(t, Read, map[string]lookuptest.Case{
		"a file without its helper":      home("", url),
		"the first line for the host":    home(store, url, "the login in ~/.git-credentials:1"),
		"the line for the scheme":        home(store, "http://a.test", "the login in ~/.git-credentials:3"),
		"the line for the URL's user":    home(store, "https://bob@a.test", "the login in ~/.git-credentials:2"),
		"the line for the config's user": home(store+"username = bob\n", url, "the login in ~/.git-credentials:2"),
		"the line for the path":          home(store+"useHttpPath = true\n", url, "the login in ~/.git-credentials:2"),
		"another port":                   home(store, "https://a.test:8443"),
		"helpers in their order": home("[credential]\nhelper = one\nhelper = store --file ~/own\n", url,
			`the helper "one" in ~/.gitconfig`, "the login in ~/own:1"),
		"a reset for the host": home(store+"[credential \"https://*.test\"]\nhelper =\nhelper = two\n", url,
			`the helper "two" in ~/.gitconfig`),
		"a reset for another path": home(store+"[credential \"https://a.test/other\"]\nhelper =\n", url,
			"the login in ~/.git-credentials:1"),
		"a header, the URL, .netrc and then a helper": home("[credential]\nhelper = one\n"+
			"[url \"https://me:6@n.test/\"]\ninsteadOf = https://a.test/\n[http]\nextraHeader = authorization: Basic x\n", url,
			"the Authorization extraHeader in ~/.gitconfig", "the login of an insteadOf in ~/.gitconfig",
			"the login in ~/.netrc:1", `the helper "one" in ~/.gitconfig`),
		".netrc, whatever the port": home("", "https://N.test:8443", "the login in ~/.netrc:1"),
		"a rewrite to ssh":          home(store+"[url \"git@a.test:\"]\ninsteadOf = https://a.test/\n", url),
	})
}
