# For the kubelet's --image-credential-provider-config. See docs/pull-secrets.md.
apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers:
  - name: credd # the file in --image-credential-provider-bin-dir
    apiVersion: credentialprovider.kubelet.k8s.io/v1
    args: [kubelet]
    env:
      - name: CREDD_SOCKET
        value: /run/credd-node/credd.sock
    # The hosts of the rules in node.hcl. The kubelet asks about no others.
    matchImages:
      - registry.example.com
      - docker.io
    defaultCacheDuration: 0s # required, but each reply has its own
