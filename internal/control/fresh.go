package control

import "credd/internal/wire"

// FreshStatus is Status, after Start and Reload.
func (c Client) FreshStatus() (wire.StatusReport, error) {
	if err := c.Start(); err != nil {
		return wire.StatusReport{}, err
	}
	if err := c.Reload(); err != nil {
		return wire.StatusReport{}, err
	}
	return c.Status()
}
