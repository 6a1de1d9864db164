package migrate

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhomASecretsPasswordIsFor(t *testing.T) {
	const (
		argo   = "labels: {argocd.argoproj.io/secret-type: repository}"
		noHost = "names no host"
	)
	for _, tt := range []struct{ metadata, data, want string }{
		{argo, "url: 'https://a.test/team/app.git'", "import a.test/team/app.git: kv/a.test/team/app/git"},
		{"labels: {argocd.argoproj.io/secret-type: repo-creds}", "url: a.test", "import a.test: kv/a.test/git"},

		// Without Argo CD's label, a url may be that of anything.
		{"", "url: 'https://grafana.test'", noHost},
		{"labels: {argocd.argoproj.io/secret-type: cluster}", "url: 'https://kube.test'", noHost},

		{argo, "url: 'https://a.test/app?private_token=c4n4ry'", "import a.test/app: kv/a.test/app/git"},
		{argo, "url: 'https://a.test?private_token=c4n4ry/x'", "import a.test: kv/a.test/git"},
		{argo, "url: 'https://me:c4n4ry@a.test/#c4n4ry'", "import a.test: kv/a.test/git"},
		{argo, "url: 'https://a.test?user=me@c4n4ry'", noHost},
		{argo, "url: 'https://c4n4ry/c4n4ry@a.test'", noHost},
		{"annotations: {tekton.dev/git-0: 'https://a.test/?t=c4n4ry'}", "", "import a.test: kv/a.test/git"},

		// A registry's clients send only the host.
		{argo, "type: oci, url: 'oci://r.test/team/chart'", "import r.test: kv/r.test/docker"},
		{argo, `type: helm, enableOCI: "True\n", url: 'r.test:5000/team'`, "import r.test:5000: kv/r.test:5000/docker"},
		{"annotations: {tekton.dev/docker-0: 'https://r.test/team'}", "", "import r.test: kv/r.test/docker"},

		{argo, "type: helm, url: 'https://charts.test/stable'", "skip : it is for a Helm repository"},
	} {
		text := fmt.Sprintf("kind: Secret\nmetadata: {%s}\nstringData: {username: me, password: one, %s}", tt.metadata, tt.data)
		report := new(Report)
		if err := (Input{Reader: strings.NewReader(text)}).read(report); err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(outcomes(t, report.Logins, ""), report.Failures)
		if !strings.Contains(got, tt.want) || strings.Contains(got, "c4n4ry") || len(report.Logins)+len(report.Failures) != 1 {
			t.Errorf("%s %s: got %s, want %s", tt.metadata, tt.data, got, tt.want)
		}
	}
}
