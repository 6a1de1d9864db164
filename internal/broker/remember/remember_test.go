package remember

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"credd/internal/credential"
)

// How logins match is tested against the real `git credential-cache`, in e2e/laptop.

var (
	start = time.Now()
	ann   = Owner{1000, credential.Git}
)

func put(s *Store, now time.Time, owner Owner, host, password string) error {
	l := Login{credential.Address{Scheme: "https", Host: host}, credential.Credential{Username: "u", Password: credential.NewSecret(password)}}
	return s.Put(now, owner, l, l, time.Hour)
}

func has(s *Store, now time.Time, owner Owner) bool {
	_, ok := s.Get(now, owner, Login{Address: credential.Address{Scheme: "https", Host: "h"}})
	return ok
}

func TestALoginIsItsOwnersUntilItEnds(t *testing.T) {
	var s Store
	if err := put(&s, start, ann, "h", "p"); err != nil {
		t.Fatal(err)
	}
	if has(&s, start, Owner{0, credential.Git}) || has(&s, start, Owner{ann.UID, credential.Docker}) {
		t.Error("another uid or client sees the login")
	}
	if !has(&s, start.Add(time.Hour-time.Second), ann) || has(&s, start.Add(time.Hour), ann) {
		t.Error("the login does not last exactly its hour")
	}
}

func TestAFullStoreRefusesAndLosesNothing(t *testing.T) {
	for password, room := range map[string]int{"p": maxLogins, strings.Repeat("p", 1<<20-100): 8} {
		var s Store
		for i := range room {
			if err := put(&s, start, ann, strconv.Itoa(i), password); err != nil {
				t.Fatalf("login %d of %d: %v", i, room, err)
			}
		}
		if put(&s, start, ann, "more", password) == nil || len(s.List(start, ann)) != room {
			t.Errorf("a store of %d took another, or dropped one", room)
		}
		if put(&s, start, ann, "0", password) != nil || put(&s, start, Owner{1001, credential.Git}, "more", password) != nil {
			t.Error("a full store refused a replacement, or another owner")
		}
	}
}
