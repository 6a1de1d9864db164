package broker_test

import (
	"strings"
	"testing"

	"credd/internal/credential"
)

// The secret has no AWS keys, so that no exchange can be sent whatever happens.
func TestARegionMakesNoStrangersHostAProxyForECR(t *testing.T) {
	simulate(t, func(r *rig) {
		r.put("secret/keys", "none")
		r.start(r.givenToken(grant(0, 0)),
			rule("*.*.amazonaws.com", "secret/keys", `exchange = "ecr"`, `region = "eu-west-1"`, `clients = ["docker"]`))
		ask := request("stranger.s3.amazonaws.com")
		ask.Client = credential.Docker
		if a := r.ask(ask); !strings.Contains(a.String(), "not a host of ECR") {
			r.Error(a)
		}
		r.wantCalls("secret/", 0, 0)
	})
}
