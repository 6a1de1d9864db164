# Flux's tofu-controller, with the CRD of v0.16.0-rc.5 or later: an older one
# drops restartPolicy, and the pod then waits for credd to end.
apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: network
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: network}
  serviceAccountName: tf-runner
  runnerPodTemplate:
    spec:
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
          args: [serve, --install=/credd, --writable=/credd-memory] # the runner's uid is credd's own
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
