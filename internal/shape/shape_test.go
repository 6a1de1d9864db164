package shape

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
	"credd/internal/failure"
)

const (
	git    = credential.Git
	docker = credential.Docker
	tofu   = credential.Tofu
	canary = "c4n4ry"
)

func fields(object string) credential.Fields { return jsondoc.Split(credential.NewSecret(object)) }

// A reading is one secret and one request. want is "user:password", or empty for
// no credential; fails is a part of the error.
type reading struct {
	data        string
	client      credential.Client
	url         string
	spec        Spec
	query       Query
	want, fails string
}

func check(t *testing.T, readings map[string]reading) {
	t.Helper()
	for name, r := range readings {
		q := r.query
		q.Client = cmp.Or(r.client, git)
		q.Target, _ = credential.ParseTarget(q.Client, cmp.Or(r.url, "h.test"))
		result, err := r.spec.Read(fields(r.data), q)
		var got string
		if result.Found {
			got = result.Credential.Username + ":" + result.Credential.Password.Reveal()
		}
		switch {
		case err != nil && strings.Contains(failure.Describe(err), canary):
			t.Errorf("%s: the error holds the secret", name)
		case (err != nil) != (r.fails != ""), err != nil && !strings.Contains(err.Error(), r.fails):
			t.Errorf("%s: got the error %v, want %q", name, err, r.fails)
		case got != r.want:
			t.Errorf("%s: got the wrong answer, %+v", name, result)
		}
	}
}

func TestFields(t *testing.T) {
	const both = `{"user":"u","password":"p","token":"t"}`
	readings := map[string]reading{
		"any case, other fields": {data: `{"UserName":"u","PASSWORD":"p","host":"x","port":22,"tags":[]}`, want: "u:p"},
		"username comes first":   {data: `{"login":"c","user":"b","username":"a","password":"p"}`, want: "a:p"},
		"login":                  {data: `{"login":"c","password":"p"}`, query: Query{Username: "asked"}, want: "c:p"},
		"git's own user":         {data: `{"password":"p"}`, query: Query{Username: "asked"}, want: "asked:p"},
		"git prefers password":   {data: both, want: "u:p"},
		"so does docker":         {data: both, client: docker, want: "u:p"},
		"tofu prefers the token": {data: both, client: tofu, want: ":t"},
		"tofu falls back":        {data: `{"password":"p"}`, client: tofu, want: ":p"},
		"null is not there":      {data: `{"password":null,"token":"t"}`, want: "oauth2:t"},
		"tokens that agree":      {data: `{"token":"t","pat":"t\n"}`, want: "oauth2:t"},
		"tokens that differ":     {data: `{"token":"c4n4ry","pat":"x"}`, fails: `has "pat", "token"`},
		"no such field":          {data: `{"pw":"c4n4ry","host":"x"}`, fails: `has "host", "pw"`},
		"empty":                  {data: `{"password":""}`, fails: "empty"},
		"not text":               {data: `{"password":{"a":"c4n4ry"}}`, fails: "not text"},
		"exact":                  {data: `{"password":" a\"b\\c:d=$%& "}`, want: `oauth2: a"b\c:d=$%& `},
		"one final newline":      {data: `{"user":"u\r\n","password":"p\n"}`, want: "u:p"},
		"digits":                 {data: `{"user":12345678901234567890,"password":1.50}`, want: "12345678901234567890:1.50"},
		"base64 is a password":   {data: `{"password":"` + b64(`{"auths":{}}`) + `"}`, client: docker, want: "oauth2:" + b64(`{"auths":{}}`)},
		"lines for docker":       {data: `{"user":"_json_key","password":"{\n}\n"}`, client: docker, want: "_json_key:{\n}\n"},
		"no lines for git":       {data: `{"password":"c4n4ry\n\n"}`, fails: "line break"},
		"no CR for tofu":         {data: `{"token":"c4n4ry\rx"}`, client: tofu, fails: "line break"},
		"no NUL in a user":       {data: `{"user":"u\u0000","password":"c4n4ry"}`, fails: "NUL"},
		"named and nested":       {data: `{"a":{"b":"p"},"n":"u","password":"x"}`, spec: Spec{Password: Field{"a", "b"}, UsernameField: Field{"n"}}, want: "u:p"},
		"the user by default":    {data: both, spec: Spec{Password: Field{"token"}}, want: "u:t"},
		"a fixed user":           {data: both, spec: Spec{Username: "bot"}, want: "bot:p"},
		"a name is exact":        {data: `{"Key":"c4n4ry"}`, spec: Spec{Password: Field{"key"}}, fails: `no field "key"; the secret has "Key"`},
		"not for strangers":      {data: both, query: Query{DocumentsOnly: true}},
		"even if named":          {data: both, spec: Spec{Password: Field{"token"}}, query: Query{DocumentsOnly: true}},
	}
	for name := range strings.FieldsSeq("token access_token secret pat api_key value") {
		readings[name] = reading{data: `{"` + name + `":"t"}`, want: "oauth2:t"}
	}
	check(t, readings)
}

func TestDocuments(t *testing.T) {
	const (
		auths    = `{"https://H.test/v2/":{"auth":"dTpwOnE="}}`
		config   = `{"auths":` + auths + `,"credsStore":"x"}`
		rc       = "plugin_cache_dir = \"$HOME/x\"\ncredentials \"H.test\" {\n  token = \"t\"\n}\n"
		rcJSON   = `{"credentials":{"h.test":{"token":"t"}}}`
		gitLines = "https://a:1@h.test\r\n\nhttps://b:2@h.test\nhttps://c:3@h.test/Team\nhttps://d:4@h.test/team/app.git\n" +
			"http://e:5@h.test\nhttps://f%40x:%2F%3a+%@h.test%3a8443\nhttps://c4n4ry@broken.test\n"
	)
	in := func(field, text string) string { return `{"` + field + `":` + quote(text) + `}` }
	gitFile := in(".git-credentials", gitLines)
	named := Spec{Document: Field{"file"}}
	readings := map[string]reading{
		"the secret is a config": {data: config, client: docker, want: "u:p:q"},
		"no auths":               {data: in(".dockercfg", auths), client: docker, want: "u:p:q"},
		"username and password":  {data: `{"auths":{"h.test":{"username":"u","password":"p"}}}`, client: docker, want: "u:p"},
		"an identity token":      {data: `{"auths":{"h.test":{"auth":"dTo=","identitytoken":"t"}}}`, client: docker, want: "<token>:t"},
		"an empty entry":         {data: `{"auths":{"h.test":{}}}`, client: docker},
		"an auth made by echo":   {data: `{"auths":{"h.test":{"auth":"dTpwCg=="}}}`, client: docker, want: "u:p"},
		"Docker Hub":             {data: `{"auths":{"https://index.docker.io/v1/":{"auth":"dTpw"}}}`, client: docker, url: "docker.io", want: "u:p"},
		"the exact key":          {data: in("config.json", `{"https://h.test":{"auth":"dTpw"},"h.test":{"auth":"eDp5"}}`), client: docker, want: "x:y"},
		"a wildcard key":         {data: `{"auths":{"*.h.test":{"auth":"dTpw"}}}`, client: docker, url: "a.h.test", want: "u:p"},
		"a registry token":       {data: `{"auths":{"h.test":{"registrytoken":"c4n4ry"}}}`, client: docker, fails: "registrytoken"},
		"for strangers too":      {data: config, client: docker, query: Query{DocumentsOnly: true}, want: "u:p:q"},
		"not for another client": {data: in("value", config)},
		"which keeps its fields": {data: `{"auths":` + auths + `,"token":"t"}`, want: "oauth2:t"},
		"no entry, no fallback":  {data: `{"auths":` + auths + `,"token":"t"}`, client: docker, url: "h.test:5000"},
		"a byte order mark":      {data: in("config.json", b64("\ufeff"+config)+"\n"), client: docker, want: "u:p:q"},

		"git: the first":           {data: gitFile, want: "a:1"},
		"git: the request's user":  {data: gitFile, query: Query{Username: "b"}, want: "b:2"},
		"git: nobody else's":       {data: gitFile, query: Query{Username: "z"}},
		"git: as it was spelled":   {data: in(".git-credentials", "https://a:1@h.test\nhttps://b:2@H.test"), query: Query{Spelled: credential.ParseAddress("H.test")}, want: "b:2"},
		"git: a clone URL":         {data: in(".git-credentials", "https://a:1@h.test/team/app.git"), want: "a:1"},
		"git: a token as the user": {data: in(".git-credentials", "https://t:@h.test"), want: "t:"},
		"git: no user":             {data: in(".git-credentials", "https://:t@h.test"), want: "oauth2:t"},
		"git: past a bad line":     {data: in(".git-credentials", "c4n4ry\nhttps://a:1@h.test"), want: "a:1"},
		"git: whole segments":      {data: gitFile, url: "h.test/teams", want: "a:1"},
		"git: a path":              {data: gitFile, url: "h.test/team/other", want: "c:3"},
		"git: the longest path":    {data: gitFile, url: "h.test/team/app", want: "d:4"},
		"git: the scheme":          {data: gitFile, url: "http://h.test", want: "e:5"},
		"git: a port, escapes":     {data: gitFile, url: "h.test:8443", want: "f@x:/:+%"},
		"git: another host":        {data: gitFile, url: "a.h.test"},
		"git: a broken entry":      {data: gitFile, url: "broken.test", fails: `".git-credentials", line 8`},
		"git: an escaped LF":       {data: in(".git-credentials", "https://u:c4n4ry%0aquit=1@h.test"), fails: "line break"},
		"git: CR alone":            {data: in(".git-credentials", "https://u:c4n4ry@h.test\rhttps://u:p@b.test"), fails: "line 1 has a CR"},
		"git: a bad line":          {data: in(".git-credentials", "\nc4n4ry\n"), fails: "line 2"},
		"docker: bad JSON":         {data: in("config.json", "{\n\"auths\":\nc4n4ry}"), client: docker, fails: `"config.json", line 3`},
		"docker: a bad auth":       {data: in("config.json", "{\"auths\":{\n\"h.test\":{\"auth\":\"c4n4ry\"}}}"), client: docker, fails: "line 2"},
		"tofu: bad HCL":            {data: in(".tofurc", "\ncredentials \"h.test\" { c4n4ry }"), client: tofu, fails: `".tofurc", line 2`},
		"tofu: nothing computed":   {data: in(".tofurc", `credentials "h.test" { token = "t${1+1}" }`), client: tofu, want: ":t${1+1}"},
		"tofu: no token":           {data: in(".tofurc", `credentials "h.test" { tokn = "c4n4ry" }`), client: tofu, fails: "line 1 has no token"},
		"tofu: the last block":     {data: in(".tofurc", `credentials "H.test" { token = "old" }`+"\n"+rc), client: tofu, want: ":t"},
		"tofu: the last token":     {data: in(".tofurc", rc+"\n"+`credentials "h.test" {}`), client: tofu, want: ":t"},
		"tofu: the last key":       {data: in(".tofurc", `{"credentials":{"h.test":{"token":"old"},"h.test":{"token":"t"}}}`), client: tofu, want: ":t"},
		"tofu: the last file":      {data: `{".tofurc":` + quote(rc) + `,"credentials.tfrc.json":{"credentials":{"h.test":{"token":"new"}}}}`, client: tofu, want: ":new"},
		"docker: the last key":     {data: in("config.json", `{"auths":{"h.test":{"auth":"YTpi"},"h.test":{"auth":"dTpw"}}}`), client: docker, want: "u:p"},
		"git: the first line":      {data: in(".git-credentials", "https://u:p@h.test\nhttps://u:old@h.test"), want: "u:p"},
		"tofu: after logout":       {data: in("credentials.tfrc.json", `{"credentials":{}}`), client: tofu},

		"a likely name beside a token":    {data: `{"git-credentials":"https://a:1@h.test","token":"t"}`, want: "oauth2:t"},
		"a likely name beside a password": {data: `{"terraformrc":` + quote(rc) + `,"password":"p"}`, client: tofu, want: ":p"},
		"a likely name beside the usual":  {data: `{"-git-credentials":"https://a:1@h.test",".git-credentials":"https://b:2@h.test"}`, want: "b:2"},
		"two documents are one file":      {data: `{".dockercfg":` + auths + `,"auths":{"h.test":{"auth":"eDp5"}}}`, client: docker, want: "x:y"},

		"named: git":           {data: in("file", gitLines), spec: named, want: "a:1"},
		"named: docker":        {data: in("file", auths), spec: named, client: docker, want: "u:p:q"},
		"named: tofu":          {data: in("file", rc), spec: named, client: tofu, want: ":t"},
		"named: tofu's JSON":   {data: in("file", rcJSON), spec: named, client: tofu, want: ":t"},
		"named: no other":      {data: `{"file":` + config + `,"password":"p"}`, spec: named},
		"named: but not there": {data: `{"password":"c4n4ry"}`, spec: named, fails: `no field "file"`},
	}
	for _, doc := range []struct {
		client            credential.Client
		names, text, want string
	}{
		{docker, ".dockerconfigjson config.json .dockercfg anything dockercfg docker_config", config, "u:p:q"},
		{git, ".git-credentials git-credentials GIT_CREDENTIALS", gitLines, "a:1"},
		{tofu, ".tofurc tofu.rc .terraformrc terraformrc terraform.rc tofurc", rc, ":t"},
		{tofu, "credentials.tfrc.json credentials_tfrc_json", rcJSON, ":t"},
	} {
		for name := range strings.FieldsSeq(doc.names) {
			readings[name+" as text"] = reading{data: in(name, doc.text), client: doc.client, want: doc.want}
			readings[name+" as base64"] = reading{data: in(name, b64(doc.text)), client: doc.client, want: doc.want}
			if doc.text[0] == '{' {
				readings[name+" as an object"] = reading{data: `{"` + name + `":` + doc.text + `}`, client: doc.client, want: doc.want}
			}
		}
	}
	check(t, readings)
}

func TestWrite(t *testing.T) {
	login := credential.Credential{Username: "u", Password: credential.NewSecret("new")}
	for name, tt := range map[string]struct {
		spec       Spec
		client     credential.Client
		data, want string // no want for a refusal
	}{
		"a new secret":             {Spec{}, docker, `{}`, `{"password":"new","username":"u"}`},
		"its own spellings":        {Spec{}, docker, `{"Login":"x","Password":"x","port":22}`, `{"Login":"u","Password":"new","port":22}`},
		"leaves tofu's token":      {Spec{}, docker, `{"token":"x"}`, `{"password":"new","token":"x","username":"u"}`},
		"leaves the password":      {Spec{}, tofu, `{"password":"x"}`, `{"password":"x","token":"new"}`},
		"every token":              {Spec{}, tofu, `{"pat":"x","token":"x"}`, `{"pat":"new","token":"new"}`},
		"nested":                   {Spec{Password: Field{"a", "p"}, UsernameField: Field{"a", "u"}}, docker, `{"a":{"k":1}}`, `{"a":{"k":1,"p":"new","u":"u"}}`},
		"nested, where nothing is": {Spec{Password: Field{"a", "b", "p"}}, tofu, `{"a":null}`, `{"a":{"b":{"p":"new"}}}`},
		"nested, in a string":      {Spec{Password: Field{"a", "p"}}, docker, `{"a":"x"}`, ""},
		"nested, in a list":        {Spec{Password: Field{"a", "b", "p"}}, docker, `{"a":{"b":[1]}}`, ""},
		"the user in a number":     {Spec{UsernameField: Field{"a", "u"}}, docker, `{"a":1}`, ""},
		"over an object":           {Spec{}, docker, `{"password":{"old":"x"}}`, ""},
		"over a list of users":     {Spec{}, docker, `{"user":["x"]}`, ""},
		"over another secret":      {Spec{}, tofu, `{"secret":"y","token":"x"}`, ""},
		"hiding a document":        {Spec{}, docker, `{"terraformrc":"x"}`, ""},
		"the fixed user":           {Spec{Username: "u"}, docker, `{}`, `{"password":"new"}`},
		"another user":             {Spec{Username: "bot"}, docker, `{}`, ""},
		"its own document":         {Spec{}, docker, `{"auths":{}}`, ""},
		"another's document":       {Spec{}, tofu, `{"value":{"auths":{}}}`, `{"token":"new","value":{"auths":{}}}`},
	} {
		data := fields(tt.data)
		got, err := tt.spec.Write(data, tt.client, login)
		if jsondoc.Join(data).Reveal() != tt.data {
			t.Errorf("%s: the cached data was changed", name)
		}
		if (err != nil) != (tt.want == "") || err == nil && jsondoc.Join(got).Reveal() != tt.want {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		if read, _ := tt.spec.Read(got, Query{Client: tt.client}); err == nil && !read.Credential.Password.Equal(login.Password) {
			t.Errorf("%s: Read does not return what was written", name)
		}
	}
}

func TestTime(t *testing.T) {
	now := time.Unix(1.9e9, 0)
	for value, want := range map[string]int64{ // 0 for a refusal
		`"2033-05-18T05:33:20.5+02:00"`: 2e9, `2000000000`: 2e9, `"2000000000"`: 2e9, `3600`: 1.9e9 + 3600, `999999999`: 2.9e9 - 1, `1e9`: 1e9,
		`0`: 0, `-5`: 0, `2000000000000`: 0, `"NaN"`: 0, `"c4n4ry"`: 0, `null`: 0,
	} {
		got, err := Field{"end"}.Time(fields(`{"end":`+value+`}`), now)
		if (err != nil) != (want == 0) || err == nil && got.Unix() != want || err != nil && strings.Contains(err.Error(), canary) {
			t.Errorf("%s: got %v", value, got)
		}
	}
}

func TestAMissNamesTheHostsThatTheDocumentsHave(t *testing.T) {
	data := fields(`{
		".git-credentials": "https://u:p@B.test/x\nhttp://u:p@a.test\nhttps://v:p@b.test\nhttps://u:p@c4n4ry!",
		"auths": {"*.r.test": {"auth": "dTpw"}, "https://r.test/v2/": {"auth": "dTpw"}, "empty.test": {}}}`)
	for client, want := range map[credential.Client][]string{
		git:    {"b.test", "http://a.test"},
		docker: {"*.r.test", "r.test"},
		tofu:   {"b.test (git)", "http://a.test (git)", "*.r.test (docker)", "r.test (docker)"},
	} {
		got, err := Spec{}.Read(data, Query{Client: client, Target: credential.Target{Name: "h.test"}})
		if err != nil || got.Found || !slices.Equal(got.Hosts, want) {
			t.Errorf("%s: got %q, %v", client, got.Hosts, err)
		}
	}
}

func TestAWSKeys(t *testing.T) {
	for data, want := range map[string]string{ // empty for a refusal
		`{"access_key":"i","secret_key":"s","session_token":"t","security_token":"t"}`: "i s t",
		`{"access_key":"i","secret_key":"s","session_token":"","security_token":"t"}`:  "i s t",
		`{"access_key":"i","secret_key":"s","security_token":null}`:                    "i s ",
		`{"AWS_ACCESS_KEY_ID":"i\r\n","AWS_SECRET_ACCESS_KEY":"\ufeffs\n"}`:            "i s ",
		`{"access_key":"i","secret_key":""}`:                                           "",
		`{"secret_key":"c4n4ry"}`:                                                      "",
		`{"access_key":"i","secret_key":"c4n4ry\nx"}`:                                  "",
		`{"access_key":"i","secret_key":"s","session_token":["c4n4ry"]}`:               "",
	} {
		keys, err := AWSKeys(fields(data))
		got := keys.Username + " " + keys.Password.Reveal() + " " + keys.SessionToken.Reveal()
		if (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s: got %q, %v", data, got, err)
		}
		if err != nil && strings.Contains(failure.Describe(err), canary) {
			t.Errorf("%s: the error holds the secret", data)
		}
	}
}
