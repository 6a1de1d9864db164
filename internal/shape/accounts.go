package shape

import (
	"credd/internal/credential"
	"credd/internal/credfile/gitcredentials"
)

// Accounts returns how many of the accounts in data's git documents could answer
// q, if git named them. It gives no names, since a token can stand in a name's place.
func (s Spec) Accounts(data credential.Fields, q Query) int {
	docs, _ := s.documents(data) // Read reports the fault
	var entries []gitcredentials.Entry
	for _, d := range documentsFor(credential.Git, docs) {
		entries = append(entries, gitcredentials.Parse(d.text())...)
	}
	accounts, lookup := map[string]bool{}, indexGit(entries)
	for _, e := range entries {
		if e.Username == "" || accounts[e.Username] {
			continue
		}
		scope, err := e.Scope()
		if err != nil || scope.Host() != q.Target.Host() {
			continue
		}
		q.Username = e.Username
		if i := lookup(q); i >= 0 && entries[i].Err == nil && entries[i].Username == e.Username {
			accounts[e.Username] = true
		}
	}
	return len(accounts)
}
