package daemon

import (
	"io"

	"golang.org/x/sync/semaphore"

	"credd/internal/failure"
	"credd/internal/wire"
)

// A message may be a megabyte, and each of a thousand callers could leave one
// half sent or unread. So what goes beyond an ordinary exchange comes out of
// one budget.
const (
	ordinaryBytes = 16 << 10
	budgetBytes   = 32 << 20
)

var errOverBudget = failure.Outage.Failf("the daemon has its limit of 32 MiB of large messages under way").
	WithHint("try again; its log names the callers")

// A meter charges one connection's bytes to the budget, until it is released.
type meter struct {
	conn         io.Reader
	budget       *semaphore.Weighted
	passed, held int64
}

// charge never waits, since a waiting connection would hold on to its bytes.
func (m *meter) charge(n int) error {
	if due := m.passed + int64(n) - ordinaryBytes - m.held; due > 0 {
		if !m.budget.TryAcquire(due) {
			return errOverBudget
		}
		m.held += due
	}
	m.passed += int64(n)
	return nil
}

func (m *meter) release() {
	if m.held > 0 {
		m.budget.Release(m.held)
	}
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.conn.Read(p)
	if over := m.charge(n); over != nil {
		return 0, over
	}
	return n, err
}

// reserve charges for resp before it is encoded, which is what takes the memory.
func (m *meter) reserve(resp wire.Response) error {
	size := len(resp.Body) + resp.Credential.Size()
	for _, l := range resp.Logins {
		size += len(l.Server) + len(l.Username)
	}
	return m.charge(size)
}
