package git

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"credd/test/lab/seeded"
)

func TestBlockIsReversible(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.SampledFrom([]string{
			"[credential]\n", "[include]\r\n", "\tpath = x\n", "\tpath = \"x\" # credd\n", "\n", "# credd\n",
		}))
		before := strings.Join(lines.Draw(t, "before"), "")
		after := "[user]\n" + strings.Join(lines.Draw(t, "after"), "")
		include := rapid.String().Draw(t, "folder") + "/credd/gitconfig"
		if got := withoutBlock(withBlock(before, include) + after); got != before+after {
			t.Fatalf("%q came back as %q", before+after, got)
		}
	})
}

func TestDiffShowsNoValueOfTheUsers(t *testing.T) {
	const users = "[url \"https://SECRET@h\"] insteadOf = SECRET\n# SECRET\n" +
		"\thelper = \"!echo \\\nSECRET\"\n\tkey = SECRET # credd\n"
	block := withBlock("", "/home/credd/gitconfig")
	shown := hideValues(block + users)
	if strings.Contains(shown, "SECRET") || !strings.HasPrefix(shown, block) {
		t.Fatalf("the diff would show:\n%s", shown)
	}
}
