package tofurc

import (
	"slices"
	"strings"
	"testing"
)

var crlf = strings.NewReplacer("\n", "\r\n").Replace

const (
	blockA  = "credentials \"a.test\" {\n  token = \"ä\"\n}\n"
	blockB  = "credentials \"b.test\" { token = \"b\" }"
	memberA = `"a.test": {"token": "a"}`
	memberB = `"b.test": {"token": "b"}`
)

func inJSON(members ...string) string {
	return "{\n  \"credentials\": {\n    " + strings.Join(members, ",\n    ") + "\n  },\n  \"x\": 1\n}"
}

var removals = []struct {
	text string
	gone []int
	want string
}{
	{"# é\n" + blockA + "\n" + blockB + "\n", []int{0}, "# é\n\n" + blockB + "\n"},
	{crlf("# top\n\n" + blockA + blockB + " # mine\n"), []int{1, 0}, crlf("# top\n\n # mine\n")},
	{`credentials { "a" { token = "a" }, "b" { token = "b" } }`, []int{0}, `credentials {  "b" { token = "b" } }`},
	{"credentials \"a\" {\n  # token = \"old\"\n  token = \"new\"\n}\n", []int{0}, "  # token = \"old\"\n"},
	{crlf("credentials \"a\" {\n  token = \"#\" // old\n} " + blockB), []int{0}, crlf(" // old\n " + blockB)},
	{`credentials /* a */ "a" { token = /* "old" */ "new" }`, []int{0}, ` /* a */  /* "old" */ `},
	{crlf("credentials \"a\" {\n  token = <<E\n# new\nE\n}\n" + blockB), []int{0}, blockB},
	{inJSON(memberA, memberB), []int{0}, inJSON(memberB)},
	{crlf(inJSON(memberA, memberB)), []int{1}, crlf(inJSON(memberA))},
	{inJSON(memberA, memberB, memberA), []int{0, 2}, inJSON(memberB)},
	{inJSON(memberA, memberB), []int{0, 1}, "{\n  \"credentials\": {},\n  \"x\": 1\n}"},
}

func TestWithoutKeepsEveryOtherByte(t *testing.T) {
	for i, tt := range removals {
		got, err := Without([]byte(tt.text), tt.gone)
		if err != nil || string(got) != tt.want {
			t.Errorf("case %d: got %q, %v", i, got, err)
		}
	}
}

// Taking one block out leaves the others as they were.
func FuzzWithout(f *testing.F) {
	for _, tt := range removals {
		f.Add([]byte(tt.text), uint(0))
	}
	same := func(a, b Credentials) bool { return a.Host == b.Host && a.Token.Equal(b.Token) }
	f.Fuzz(func(t *testing.T, text []byte, pick uint) {
		before, err := Parse(text)
		if err != nil || len(before.Credentials) == 0 {
			return
		}
		i := int(pick % uint(len(before.Credentials)))
		if !before.Credentials[i].Token.IsSet() {
			return
		}
		cut, err := Without(text, []int{i})
		if err != nil {
			t.Fatal(err)
		}
		after, err := Parse(cut)
		if err != nil || !slices.EqualFunc(after.Credentials, slices.Delete(before.Credentials, i, i+1), same) {
			t.Errorf("the other blocks changed: %v", err)
		}
	})
}
