package browser

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// takePasted gives the callback each URL that the person pastes, until one is
// this login's or there can be no more.
func (f Flow) takePasted(ctx context.Context, c *callback) {
	fmt.Fprintln(f.Out, "credd: if the browser ends at a localhost page that does not load, "+
		"paste that page's URL here (it is not shown)")
	for {
		line, err := f.ReadHidden(ctx)
		if err != nil {
			return
		}
		text := strings.TrimSpace(string(line))
		if text == "" {
			continue
		}
		reply := url.Values{}
		if pasted, err := url.Parse(text); err == nil {
			reply = pasted.Query()
		}
		// The page to sign in at has the state too, and must not spend it.
		if reply.Has("code") || reply.Has("error") {
			if err := c.take(reply); !errors.Is(err, errForeign) {
				c.end(err)
				return
			}
		}
		fmt.Fprintln(f.Out, "credd: that is not the URL at which this login's browser ended; still waiting")
	}
}
