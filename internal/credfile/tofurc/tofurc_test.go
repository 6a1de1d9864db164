package tofurc

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"credd/internal/credential"
)

func TestParse(t *testing.T) {
	secret := credential.NewSecret
	for name, tt := range map[string]struct {
		text string
		want File
	}{
		"HCL": {`plugin_cache_dir = "$HOME/cache"
			provider_installation {
				dev_overrides { "hashicorp/aws" = "/x" }
				direct {}
			}
			credentials "a.test" {
				token = "a\"${b}"
			}
			credentials_helper vault { args = ["x"] }
			oci_credentials "r.test" {}
			oci_default_credentials {}
			credentials { "b.test" { token = 1 } }`, File{
			[]Credentials{{"a.test", secret(`a"${b}`), 6, false}, {Host: "b.test", Line: 12}}, []string{"vault"}, []string{"r.test"}, true,
			[]Block{{"credentials", "a.test", 6, 8}, {"credentials_helper", "vault", 9, 9}},
		}},
		"JSON": {`{"disable_checkpoint": true, "credentials": {
			"a.test": {"token": "a\/b"}, "b.test": {"token": 1}},
			"credentials_helper": {"vault": {}}, "oci_credentials": {"r.test": {}}, "oci_default_credentials": {}}`, File{
			[]Credentials{{"a.test", secret("a/b"), 2, false}, {Host: "b.test", Line: 2}}, []string{"vault"}, []string{"r.test"}, true, nil,
		}},
		"after logout": {text: `{"credentials": {}}`},
		"empty":        {},
	} {
		got, err := Parse([]byte(tt.text))
		if err != nil || !cmp.Equal(got, tt.want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestErrorsQuoteNothing(t *testing.T) {
	for i, tt := range []struct{ text, want string }{
		{"\ncredentials \"h\" { token = c4n4ry }", "line 2 is not valid"},
		{"\ncredentials \"h\" { token = \"c4n4ry\\777\" }", "line 2 is not valid"},
		{"\ncredentials = \"c4n4ry\"", "line 2 is not valid"},
		{"{\n\"credentials\": \"c4n4ry\"}", "line 2 is not a JSON object"},
		{"a = " + strings.Repeat("[", 1<<20), "there are more than 10,000 brackets"},
		{`{"a":` + strings.Repeat("[", 1<<20), "line 1 is not valid JSON"},
	} {
		if _, err := Parse([]byte(tt.text)); err == nil || err.Error() != tt.want {
			t.Errorf("case %d: the error is not %q", i, tt.want)
		}
	}
}
