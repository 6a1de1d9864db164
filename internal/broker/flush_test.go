package broker_test

import (
	"testing"
	"time"

	"credd/internal/credential"
)

func TestFlushReachesASecretThatWasReadForAnotherHost(t *testing.T) {
	simulateEach(t, map[string]struct{ flushed, password string }{
		"its host":       {"b.test", "new"},
		"its group":      {"b.test/acme", "new"},
		"its repository": {"b.test/acme/app.git", "new"},
		"another group":  {"b.test/other", "old"},
		"another host":   {"c.test", "old"},
	}, func(r *rig, c struct{ flushed, password string }) {
		r.put("secret/shared", "old")
		r.start(r.jwtLogin(grant(time.Hour, 0)),
			rule("a.test", "secret/shared"), rule("b.test/acme/{repo}", "secret/shared"))
		r.want("a.test", "old")

		r.put("secret/shared", "new")
		r.must(r.broker.Flush(credential.ParseAddress(c.flushed)))
		r.want("b.test/acme/app", c.password)
	})
}
