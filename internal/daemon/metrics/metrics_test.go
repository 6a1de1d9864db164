package metrics

import (
	"math"
	"testing"

	"credd/internal/wire"
)

func TestLoginSecondsLeft(t *testing.T) {
	for login, want := range map[wire.LoginReport]float64{
		{}:                                0,
		{LoggedIn: true, SecondsLeft: 90}: 90,
		{LoggedIn: true}:                  math.Inf(1), // or an alert on a low value would never clear
	} {
		if got := secondsLeft(login); got != want {
			t.Errorf("%+v: got %v, want %v", login, got, want)
		}
	}
}
