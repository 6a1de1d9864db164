package docker

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"credd/internal/tool/wiring"
	"credd/internal/userfile"
	"credd/test/lab/seeded"
)

var hosts = rapid.SampledFrom([]string{"a.test", "A.test", "b.test:5000", `"<\é`})

// drawConfig returns a config.json in one of the layouts that programs and people give it.
func drawConfig(t *rapid.T) string {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	members := map[string]json.RawMessage{}
	add := func(name, value string) {
		if value != "" {
			members[name] = json.RawMessage(value)
		}
	}
	helpers, _ := json.Marshal(rapid.MapOf(hosts, rapid.SampledFrom([]string{"vault", "pass", ""})).Draw(t, "helpers"))
	add("auths", pick("auths", "", `{"c.test": {}}`))
	add(pick("key", helpersKey, "credhelpers"), pick("helpers", "", "null", string(helpers), string(helpers)))
	add(pick("key", storeKey, "CredsStore"), pick("store", "", `""`, "null", `"vault"`, `"desktop"`))
	add("last", pick("last", "", "1e30"))
	text, _ := json.Marshal(members)
	indent := pick("indent", "", "\t", "  ")
	if indent != "" {
		text, _ = json.MarshalIndent(members, "", indent)
	}
	return strings.ReplaceAll(string(text)+"\n", "\n", pick("newline", "\n", "\r\n", " "))
}

// Whatever a config.json looks like, each edit takes effect, and an undo gives back
// every byte. That holds too where a setup wrote its record but not the file.
func TestEditsAreReversible(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		parse := func(text string) *Config {
			c, err := ParseConfig([]byte(text))
			if err != nil {
				t.Fatalf("%v in %s", err, text)
			}
			return c
		}
		original := drawConfig(t)
		text, r := original, newRecord(parse(original), userfile.File{Text: original, Exists: true})
		for range rapid.IntRange(1, 4).Draw(t, "setups") {
			c := parse(text)
			want := r.usersOwn(c.Keys)
			maps.Copy(want.Helpers, rapid.MapOf(hosts, rapid.SampledFrom([]string{"vault", "desktop"})).Draw(t, "added"))
			want.Store = cmp.Or(rapid.SampledFrom([]string{"", "vault", "pass"}).Draw(t, "new store"), want.Store)
			r.change(c, want)
			if got := parse(c.Text()); got.Store != want.Store || !maps.Equal(got.Helpers, want.Helpers) {
				t.Fatalf("want %+v, got %s", want, c.Text())
			}
			if rapid.Bool().Draw(t, "written") {
				text = c.Text()
			}
		}
		c := parse(text)
		r.change(c, r.usersOwn(c.Keys))
		if c.Text() != original {
			t.Fatalf("%q came back as %q", original, c.Text())
		}
	})
}

func FuzzEdit(f *testing.F) {
	f.Add(`{"credHelpers": {"a.test": null, "a.test": "x"}, "credhelpers": {"b": ""}, "auths": {"h": {}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := ParseConfig([]byte(text))
		if err != nil {
			return
		}
		want := c.clone()
		want.Helpers["a.test"] = wiring.HelperName
		want.takeStore()
		c.adopt(want)
		got, err := ParseConfig([]byte(c.Text()))
		if err != nil || got.Store != want.Store || got.Helpers["a.test"] != wiring.HelperName {
			t.Fatalf("%q became %q: %v", text, c.Text(), err)
		}
	})
}

func TestAnEditLeavesANullHelperAsItIs(t *testing.T) {
	c, err := ParseConfig([]byte(`{"credHelpers": {"a.test": null}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := c.clone()
	want.Helpers["b.test"] = wiring.HelperName
	c.adopt(want)
	if c.Text() != `{"credHelpers": {"a.test": null,"b.test": "vault"}}` {
		t.Fatalf("got %s", c.Text())
	}
}

func TestAByteOrderMarkIsNamed(t *testing.T) {
	_, err := ParseConfig([]byte("\ufeff{}"))
	if err == nil || !strings.Contains(err.Error(), "byte order mark") {
		t.Fatalf("got %v", err)
	}
}
