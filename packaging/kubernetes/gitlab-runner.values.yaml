# Values for the gitlab-runner chart. Only the job's script gets credd: the
# helper container goes on cloning with the job token.
runners:
  config: |
    [[runners]]
      environment = ["FF_USE_ADVANCED_POD_SPEC_CONFIGURATION=true"]
      [runners.kubernetes]
        namespace = "{{ .Release.Namespace }}"
        service_account = "ci"
        [[runners.kubernetes.pod_spec]]
          name = "credd"
          patch_type = "strategic"
          patch = '''
            containers:
              - name: build
                envFrom: [{secretRef: {name: credd-env}}]
                volumeMounts:
                  - {name: credd, mountPath: /credd, readOnly: true}
                  - {name: credd-memory, mountPath: /credd/docker, subPath: docker}
                  - {name: credd, mountPath: /usr/local/bin/docker-credential-vault, subPath: bin/docker-credential-vault, readOnly: true}
                  - {name: credd-data, mountPath: /root/.terraform.d} # or it would be root's
                  - {name: credd, mountPath: /root/.terraform.d/plugins, subPath: share/opentofu/plugins, readOnly: true}
                  - {name: credd-host-ca, mountPath: /etc/host-ca, readOnly: true}
            initContainers:
              - name: credd # keep it first
                image: images.example.com/credd:latest
                args: [serve, --install=/credd, --writable=/credd-memory, "--allow-uid=*"] # each job's image has its own uid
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
              - {name: credd-data, emptyDir: {}}
              - {name: credd-host-ca, secret: {secretName: credd-host-ca}}
              - name: credd-private
                projected:
                  sources: [{secret: {name: credd}}, {serviceAccountToken: {path: token, audience: vault}}]
          '''
