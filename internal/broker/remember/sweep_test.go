package remember

import (
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/credential"
)

func TestALoginLeavesMemoryThoughNobodyAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Store
		for uid, keep := range []time.Duration{time.Hour, 2 * time.Hour} {
			login := Login{
				Address:    credential.Address{Scheme: "https", Host: "r.test"},
				Credential: credential.Credential{Username: "ci", Password: credential.NewSecret("password")},
			}
			if err := s.Put(time.Now(), Owner{uint32(uid), credential.Git}, login, login, keep); err != nil {
				t.Fatal(err)
			}
		}
		for _, want := range []int{1, 0} {
			time.Sleep(time.Hour + time.Second)
			s.mu.Lock()
			held := 0
			for _, logins := range s.logins {
				held += len(logins)
			}
			s.mu.Unlock()
			if held != want {
				t.Errorf("%d logins are in memory, want %d", held, want)
			}
		}
	})
}
