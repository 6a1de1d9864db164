package lab

// PackageClient puts "pip", "npm" or "cargo" on the user's PATH. Each calls a public
// registry unless it is told not to, so the user goes behind an [Internet] with no hosts.
func (u User) PackageClient(t T, name string) User {
	t.Helper()
	programs := map[string][]string{"pip": {"pip"}, "npm": {"npm", "node"}, "cargo": {"cargo", "rustc"}}
	for _, program := range programs[name] {
		u = u.withProgram(t, program, mustFind(t, pinned(t, name, program), program))
	}
	ca := u.Getenv("SSL_CERT_FILE")
	return u.Env(NewInternet(t).Env()...).Env(
		"PIP_CERT="+ca, "PIP_CONFIG_FILE=/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1",
		"NODE_EXTRA_CA_CERTS="+ca, "npm_config_update_notifier=false", "npm_config_audit=false",
		"CARGO_HTTP_CAINFO="+ca,
	)
}
