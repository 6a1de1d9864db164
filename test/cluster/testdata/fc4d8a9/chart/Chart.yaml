apiVersion: v2
name: credd
description: Gives pods with the label credd/inject their git, docker and OpenTofu credentials from Vault
type: application
# `make dist` puts the release's version in both.
version: 0.0.0
appVersion: dev
