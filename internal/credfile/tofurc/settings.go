package tofurc

import (
	"errors"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
)

// Settings are the parts of a CLI config that decide where tofu sends a request,
// and with which login. They can hold passwords.
type Settings struct {
	Helpers           map[string]*HelperBlock `hcl:"credentials_helper"`
	Hosts             map[string]*HostBlock   `hcl:"host"`
	OCI               map[string]*OCIBlock    `hcl:"oci_credentials"`
	OCIDefault        OCIDefaultBlock         `hcl:"oci_default_credentials"`
	InstallsProviders bool                    `hcl:"-"` // there is a provider_installation block
}

// A HelperBlock is a credentials_helper.
type HelperBlock struct {
	Args []string `hcl:"args"`
}

// A HostBlock stands in for a registry's discovery document.
type HostBlock struct {
	Services map[string]any `hcl:"services"` // most are URLs, and login.v1 is an object
}

// An OCIBlock is the login of the OCI repositories at or below its label.
type OCIBlock struct {
	Helper       string `hcl:"docker_credentials_helper"`
	Username     string `hcl:"username"`
	Password     string `hcl:"password"`
	RefreshToken string `hcl:"refresh_token"`
}

// An OCIDefaultBlock says where to look for the logins that no OCIBlock has.
type OCIDefaultBlock struct {
	Helper   string   `hcl:"docker_credentials_helper"`
	Discover *bool    `hcl:"discover_ambient_credentials"`
	Files    []string `hcl:"docker_style_config_files"`
}

// ParseSettings decodes a CLI config with the library that tofu uses. Give it only a
// text that Parse has taken, which bounds its depth. Its error holds nothing of the text.
func ParseSettings(src []byte) (s Settings, err error) {
	invalid := errors.New("a block has a value of the wrong type")
	defer func() {
		if recover() != nil {
			s, err = Settings{}, invalid
		}
	}()
	root, err := hcl.ParseBytes(src)
	if err != nil || hcl.DecodeObject(&s, root) != nil {
		return Settings{}, invalid
	}
	s.InstallsProviders = len(root.Node.(*ast.ObjectList).Filter("provider_installation").Items) > 0
	return s, nil
}
