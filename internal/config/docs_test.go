package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/rule"
)

// An hcl block in the docs is a config, unless its first line says what else it is.
func TestEveryConfigInTheDocsIsValid(t *testing.T) {
	var (
		blocks    = regexp.MustCompile("(?ms)^[ \t]*```hcl\n(.*?)^[ \t]*```")
		other     = regexp.MustCompile(`^\s*# (policy|tofurc|terraform)\b`)
		variables = regexp.MustCompile(`env\.(\w+)`)
	)
	pages, _ := filepath.Glob("../../docs/*.md")
	readme, _ := filepath.Glob("../../README.md")
	checked := 0
	for _, page := range append(pages, readme...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, at := range blocks.FindAllSubmatchIndex(text, -1) {
			block := string(text[at[2]:at[3]])
			if other.MatchString(block) {
				continue
			}
			environ := []string{"HOME=/home/user"}
			for _, variable := range variables.FindAllStringSubmatch(block, -1) {
				environ = append(environ, variable[1]+"=value")
			}
			// Blank lines ahead of it make an error's line that of the page.
			block = strings.Repeat("\n", strings.Count(string(text[:at[2]]), "\n")) + block
			if _, err := (Source{File: page, Env: NewEnv(environ)}).Parse([]byte(block)); err != nil {
				t.Error(err)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("the docs hold no config")
	}
}

func TestThePatternsInTheManualMatchAsItSays(t *testing.T) {
	text, err := os.ReadFile("../../docs/config.md")
	_, table, found := strings.Cut(string(text), "| Pattern | Matches | Does not match |\n|---|---|---|\n")
	if !found {
		t.Fatalf("there is no table of patterns: %v", err)
	}
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.Lines(strings.ReplaceAll(table, "`", "")) {
		cells := strings.Split(row, "|")
		pattern := strings.TrimSpace(cells[1])
		c := mustParse(t, "", Flags{Rules: []string{pattern + "=s/x"}}, "")
		for urls, want := range map[string]bool{cells[2]: true, cells[3]: false} {
			for url := range strings.SplitSeq(strings.TrimSpace(urls), ", ") {
				target, err := credential.ParseTarget(credential.Git, url)
				if _, got := c.Rules.Match(rule.Query{Client: credential.Git, Target: target}); err != nil || got != want {
					t.Errorf("%s, %s: matched = %v, error %v", pattern, url, got, err)
				}
			}
		}
	}
}
