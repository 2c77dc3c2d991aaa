# Grants access after each deploy, as a Helm hook or an Argo CD hook. See docs/kubernetes.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gke-latch
  annotations:
    iam.gke.io/gcp-service-account: gke-latch@shop.iam.gserviceaccount.com
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gke-latch
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    argocd.argoproj.io/hook: PostSync
    # The Job stays until the next deploy, so that you can read its log.
    helm.sh/hook-delete-policy: before-hook-creation
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  # Longer than LATCH_TIMEOUT, so that gke-latch reaches its own deadline and says what it saw.
  activeDeadlineSeconds: 840
  # A Pod can be evicted, or start before Workload Identity is ready for it.
  backoffLimit: 2
  podFailurePolicy:
    rules:
      # A mistake in the config and a timeout are not tried again.
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3]}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: gke-latch
      # It calls the Kubernetes API as the Google account too.
      automountServiceAccountToken: false
      # Otherwise a Service named `latch` would set LATCH_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gke-latch
          # Your own build of the image.
          image: europe-west1-docker.pkg.dev/shop/tools/gke-latch
          args: [apply]
          env:
            # The cluster that this Pod runs in, and so its project.
            - {name: LATCH_CLUSTER, value: self}
            - {name: LATCH_SERVICE, value: shop/web}
            - {name: LATCH_IAP_MEMBERS, value: "group:dev@example.com"}
            - {name: LATCH_TIMEOUT, value: 9m}
            - {name: LATCH_OUTPUT_DIR, value: /outputs}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: outputs, mountPath: /outputs}
      volumes:
        - {name: outputs, emptyDir: {}}
