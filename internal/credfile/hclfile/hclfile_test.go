package hclfile

import (
	"strings"
	"testing"
)

func TestOnlyOneExpressionsNestingIsLimited(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, 2*maxOperators) }
	for _, valid := range []string{
		"a = [" + many("-1,") + "]",
		"a = {\n" + many("b = -1\n") + "}",
		"a {\n" + many("b { c = !true ? 2 * 3 : -1 }\n") + "}",
		"a = f(" + many("(-1),") + ")",
		"a = 1e-0000308",
	} {
		if _, diags := Parse([]byte(valid), "a.hcl"); diags.HasErrors() {
			t.Errorf("%.30q: %v", valid, diags)
		}
	}
	for _, costly := range []string{
		"a = " + many("-") + "1",
		"a = " + many("f(1, 2) ? [3, 4] : ") + "5",
		"a = {for k, v in b : k => " + many("!\n") + "v}",
		`a = "` + many("%{for k, v in b}") + `"`,
		"a = " + many("["),
		`a = "b${1E+99999999}"`,
	} {
		if _, diags := Parse([]byte(costly), "a.hcl"); !IsPastLimit(diags) {
			t.Errorf("%.30q: %v", costly, diags)
		}
	}
	if _, diags := Parse([]byte("a = )"), "a.hcl"); !diags.HasErrors() || IsPastLimit(diags) {
		t.Errorf("want a syntax error: %v", diags)
	}
}
