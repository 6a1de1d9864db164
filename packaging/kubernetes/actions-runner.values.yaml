# Values for Actions Runner Controller's gha-runner-scale-set chart. They name no
# service account: with one, `containerMode: kubernetes` would not get its Role. Vault's
# role names the chart's own account instead.
template:
  spec:
    containers:
      - name: runner
        image: registry.example.com/actions-runner:latest # the one that you use now
        command: [/home/runner/run.sh]
        envFrom: [{secretRef: {name: credd-env}}]
        volumeMounts:
          - {name: credd, mountPath: /credd, readOnly: true}
          - {name: credd-memory, mountPath: /credd/docker, subPath: docker}
          - {name: credd, mountPath: /usr/local/bin/docker-credential-vault, subPath: bin/docker-credential-vault, readOnly: true}
          - {name: credd-data, mountPath: /home/runner/.terraform.d} # or it would be root's
          - {name: credd, mountPath: /home/runner/.terraform.d/plugins, subPath: share/opentofu/plugins, readOnly: true}
          - {name: credd-host-ca, mountPath: /etc/host-ca, readOnly: true}
    initContainers:
      - name: credd # keep it first
        image: images.example.com/credd:latest
        args: [serve, --install=/credd, --writable=/credd-memory, --allow-uid=1001]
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
