package shape

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/credfile/jsondoc"
)

func quote(text string) string { return jsondoc.Quote(credential.NewSecret(text)).Reveal() }
func b64(text string) string   { return base64.StdEncoding.EncodeToString([]byte(text)) }

// Every error that a document may cause. None has room for its text.
var documentError = regexp.MustCompile(`^(in the field "[a-z.-]+", (line \d+ (` +
	`is not valid|is not valid JSON|is not a JSON object|is not a docker login|has a user but no password|` +
	`has an "auth" that is not the base64 of user:password|is not of the form https://user:password@host|` +
	`has a CR that no LF follows|has only a "registrytoken", which no credential helper can pass on` +
	`)|the block at line \d+ has no token|there are more than 10,000 brackets)|the credential in "[a-z.-]+" has a line break or NUL, which \w+ cannot carry)$`)

// fuzzDocument reads any text as a document, and then any password out of a
// document that write has made for it.
func fuzzDocument(f *testing.F, client credential.Client, field string, write func(password string) string, seeds ...string) {
	read := func(host, text string) (Result, error) {
		data := credential.Fields{field: credential.NewSecret(quote(text))}
		return Spec{}.Read(data, Query{Client: client, Target: credential.Target{Name: host, Path: []string{"a"}}})
	}
	for _, seed := range append(seeds, write("pw"), b64(write("pw")), `a"b\c:d=$%&@/${x}`, "") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := read("h.test", text)
		switch password := got.Credential.Password.Reveal(); {
		case err != nil && !documentError.MatchString(err.Error()):
			t.Fatal("the error is not one of those that quote nothing")
		case got.Found && (password == "" && client != credential.Git || client != credential.Docker && !credential.FitsLine(password)):
			t.Fatal("the password is empty, or has a line break")
		}
		if text == "" || !utf8.ValidString(text) || !credential.FitsLine(text) {
			return
		}
		for _, doc := range []string{write(text), b64(write(text))} {
			if got, err := read("h.test", doc); err != nil || got.Credential.Password.Reveal() != text {
				t.Fatalf("the password did not come back exactly: %v", err)
			}
			if got, _ := read("other.test", doc); got.Found {
				t.Fatal("another host got an answer")
			}
		}
	})
}

func FuzzGitCredentials(f *testing.F) {
	fuzzDocument(f, credential.Git, ".git-credentials", func(password string) string {
		var escaped strings.Builder
		for _, b := range []byte(password) {
			escaped.Write([]byte{'%', "0123456789abcdef"[b>>4], "0123456789ABCDEF"[b&15]})
		}
		return "https://u:" + escaped.String() + "@h.test\n"
	}, "# c\r\nhttps://u:p%0a@h.test%3a443/a.git\r\nhttp://u@h.test\n", "https://u:%@h.test%2fa\nh.test")
}

func FuzzDockerConfig(f *testing.F) {
	fuzzDocument(f, credential.Docker, "config.json", func(password string) string {
		doc, _ := dockerconfig.Render([]dockerconfig.Entry{
			{Server: "h.test", Credential: credential.Credential{Username: "u", Password: credential.NewSecret(password)}},
		})
		return string(doc)
	}, `{"https://h.test/v1/":{"identitytoken":"t"},"h.test/a":{"auth":"!"}}`, "{\n\"auths\":[1]}", `{"auths":{"h.test":7}}`, `{"auths":null}`)
}

func FuzzTofuConfig(f *testing.F) {
	fuzzDocument(f, credential.Tofu, ".tofurc", func(password string) string {
		// HCL 1 has no escape for ${.
		if strings.Contains(password, "${") || len(password)%2 == 1 {
			token, _ := json.Marshal(password)
			return `{"credentials":{"h.test":{"token":` + string(token) + `}}}`
		}
		return `credentials "h.test" { token = ` + strconv.Quote(password) + " }\n"
	}, "credentials \"h.test\" {\n token = <<E\nt\nE\n}\ncredentials_helper \"x\" { args = [] }", `{"credentials":{}}`,
		`credentials "h.test" { token = "${1e9}%{ for x in [1] }a%{ endfor }" }`)
}
