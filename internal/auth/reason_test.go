package auth

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/failure"
)

// echoingCloud refuses each call, with all that it was sent as its reason.
func echoingCloud(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	reason := fmt.Sprint("the real reason ", strings.ReplaceAll(string(body), "&", " "), " ",
		req.Header.Values("Authorization"), req.Header.Values("X-Identity-Header"))
	if strings.Contains(reason, "Action=") {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>No</Code><Message>%s</Message></Error></ErrorResponse>", html.EscapeString(reason))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusForbidden)
	_ = json.NewEncoder(w).Encode(map[string]string{"code": "No", "message": reason})
}

func writeTemp(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestACloudsRefusalHasItsReasonAndNothingThatWasSent(t *testing.T) {
	const proof = "Kx7pQ2vN9sLm4Rt8"
	server := httptest.NewServer(http.HandlerFunc(echoingCloud))
	defer server.Close()
	for name, c := range map[string]struct {
		method string
		env    map[string]string
	}{
		"GitHub": {"github-actions", nil},
		"Azure":  {"azure", map[string]string{"IDENTITY_HEADER": proof}},
		"ECS":    {"aws", map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": server.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN": proof}},
		"IRSA": {"aws", map[string]string{
			"AWS_ENDPOINT_URL_STS": server.URL, "AWS_ROLE_ARN": "arn:aws:iam::1:role/ci", "AWS_WEB_IDENTITY_TOKEN_FILE": writeTemp(t, proof),
		}},
		"Google": {"gcp", map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": writeTemp(t, fmt.Sprintf(
			`{"type": "external_account", "audience": "a", "subject_token_type": "t", "token_url": %q, "credential_source": {"file": %q}}`,
			server.URL, writeTemp(t, proof)))}},
	} {
		emptyMachine(t, server.URL)
		for variable, value := range c.env {
			t.Setenv(variable, value)
		}
		place := Place{Env: Env{actionsURLVariable: credential.NewSecret(server.URL), actionsTokenVariable: credential.NewSecret(proof)}}
		_, err := cloudSettings(c.method).Open(place).Login.Prove(t.Context(), nil)
		if !failure.Denial.Is(err) {
			t.Errorf("%s: got %v, want a denial", name, err)
		} else if shown := failure.Describe(err); !strings.Contains(shown, "the real reason") ||
			!strings.Contains(shown, "[secret]") || strings.Contains(shown, proof) {
			t.Errorf("%s: got %q", name, shown)
		}
	}
}

func TestAnAWSProfileThatNeedsMFAIsNamed(t *testing.T) {
	emptyMachine(t, "http://127.0.0.1:1")
	t.Setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:1")
	t.Setenv("AWS_CONFIG_FILE", writeTemp(t, "[default]\nrole_arn = arn:aws:iam::1:role/ci\nsource_profile = me\n"+
		"mfa_serial = arn:aws:iam::1:mfa/me\n[profile me]\naws_access_key_id = a\naws_secret_access_key = b\n"))
	_, err := cloudSettings("aws").Open(Place{}).Login.Prove(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), "needs an MFA code") {
		t.Errorf("got %v", err)
	}
}

func TestEachAWSPartitionHasItsOwnSTS(t *testing.T) {
	for region, want := range map[string]string{
		"us-east-1":      "https://sts.amazonaws.com/",
		"eu-west-1":      "https://sts.eu-west-1.amazonaws.com/",
		"us-gov-west-1":  "https://sts.us-gov-west-1.amazonaws.com/",
		"cn-north-1":     "https://sts.cn-north-1.amazonaws.com.cn/",
		"eusc-de-east-1": "https://sts.eusc-de-east-1.amazonaws.eu/",
		"us-iso-east-1":  "https://sts.us-iso-east-1.c2s.ic.gov/",
	} {
		if got, err := stsURL(t.Context(), region); got != want || err != nil {
			t.Errorf("%s: got %s and %v, want %s", region, got, err, want)
		}
	}
}
