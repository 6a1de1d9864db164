package run

import (
	"errors"

	"credd/internal/credential"
)

func startHolder(credential.Secret) (path string, stop func(), err error) {
	return "", nil, errors.ErrUnsupported
}
