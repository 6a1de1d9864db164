// Package recipes tests the clients that ask no helper: `credd run --netrc` and --env,
// and the manual's recipes, with the real programs against Gitea's package registries.
package recipes
