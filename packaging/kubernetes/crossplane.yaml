# Crossplane's provider-opentofu. Name this in the Provider, as
# spec.runtimeConfigRef.name, then apply crossplane-workspace.yaml. In its
# namespace, crossplane.hcl takes the place of common/credd.hcl.
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: credd
spec:
  serviceAccountTemplate:
    metadata:
      name: provider-opentofu # the default changes at each upgrade, and Vault's role names it
  deploymentTemplate:
    spec:
      selector: {}
      template:
        spec:
          containers:
            - name: package-runtime
              envFrom: [{secretRef: {name: credd-env}}]
              env:
                - {name: XDG_DATA_HOME, value: /credd/share} # where tofu finds the helper
                - {name: HOME, value: /} # uid 2000 has none, and tofu then ignores XDG_DATA_HOME
                - {name: AWS_CONFIG_FILE, value: /credd/aws/config} # for the profile in crossplane.hcl
              securityContext:
                runAsUser: 2000 # owns /tofu; Crossplane drops this default once there is a securityContext
                runAsGroup: 2000
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts:
                - {name: credd, mountPath: /credd, readOnly: true}
                - {name: credd-memory, mountPath: /credd/docker, subPath: docker}
                - {name: credd, mountPath: /usr/local/bin/docker-credential-vault, subPath: bin/docker-credential-vault, readOnly: true}
                - {name: credd-host-ca, mountPath: /etc/host-ca, readOnly: true}
          initContainers:
            - name: credd # keep it first
              image: images.example.com/credd:latest
              args: [serve, --install=/credd, --writable=/credd-memory, --allow-uid=2000, --git-scope=path]
              restartPolicy: Always
              terminationMessagePolicy: FallbackToLogsOnError
              env:
                - {name: CREDD_SOCKET, value: /credd/run/credd.sock}
                - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
              resources: {requests: {cpu: 10m, memory: 16Mi}}
              startupProbe:
                exec: {command: [credd, ready, --wait=20s]}
                periodSeconds: 1
                timeoutSeconds: 30
              securityContext:
                runAsUser: 65532
                runAsNonRoot: true
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts:
                - {name: credd, mountPath: /credd}
                - {name: credd-memory, mountPath: /credd-memory}
                - {name: credd-private, mountPath: /etc/credd, readOnly: true}
          volumes:
            - {name: credd, emptyDir: {}}
            - {name: credd-memory, emptyDir: {medium: Memory}}
            - {name: credd-host-ca, secret: {secretName: credd-host-ca}}
            - name: credd-private
              projected:
                sources: [{secret: {name: credd}}, {serviceAccountToken: {path: token, audience: vault}}]
