# For the runners that bring no account of their own. It needs no RBAC.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ci
automountServiceAccountToken: false
