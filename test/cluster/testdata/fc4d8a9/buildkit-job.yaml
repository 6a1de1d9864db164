# Clones a private repository, builds it with rootless BuildKit and pushes the image.
apiVersion: batch/v1
kind: Job
metadata:
  name: build
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: ci
      containers:
        - name: build
          image: moby/buildkit:rootless
          command: [sh, -ec]
          args:
            - |
              git clone --depth 1 https://gitlab.example.com/team/app.git /tmp/app
              buildctl-daemonless.sh build --frontend dockerfile.v0 \
                --local context=/tmp/app --local dockerfile=/tmp/app \
                --output type=image,name=registry.example.com/team/app:latest,push=true
          envFrom: [{configMapRef: {name: credd-env}}]
          env: [{name: BUILDKITD_FLAGS, value: --oci-worker-no-process-sandbox}]
          securityContext: # what rootless BuildKit needs
            runAsUser: 1000
            runAsGroup: 1000
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: credd, mountPath: /credd, readOnly: true}
            - {name: credd, mountPath: /credd/docker, subPath: docker}
            - {name: credd, mountPath: /usr/local/bin/docker-credential-vault, subPath: bin/docker-credential-vault, readOnly: true}
            - {name: credd-host-ca, mountPath: /etc/host-ca, readOnly: true}
            - {name: buildkit, mountPath: /home/user/.local/share/buildkit}
      initContainers:
        - name: credd # keep it first
          image: images.example.com/credd:latest
          args: [serve, --install=/credd, --allow-uid=1000]
          restartPolicy: Always
          env:
            - {name: CREDD_SOCKET, value: /credd/run/credd.sock}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          resources: {requests: {cpu: 10m, memory: 64Mi}}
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
            - {name: credd-private, mountPath: /etc/credd, readOnly: true}
      volumes:
        - {name: credd, emptyDir: {medium: Memory}}
        - {name: credd-host-ca, configMap: {name: credd-host-ca}}
        - name: credd-private
          projected:
            sources: [{configMap: {name: credd}}, {serviceAccountToken: {path: token, audience: vault}}]
        - {name: buildkit, emptyDir: {}}
