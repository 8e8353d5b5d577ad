# The nightly run on Kubernetes 1.27 or later. See docs/containers.md for the image, the ConfigMap
# and the Secret. Nothing in the pod lasts, so the catalog's ledger must be in PostgreSQL.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: orphan-sweep
spec:
  schedule: "0 4 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  # A night that the cluster missed is made up for, until the next is near.
  startingDeadlineSeconds: 72000
  jobTemplate:
    spec:
      # Together the waits between tries outlast the lease of a pod that was killed.
      backoffLimit: 6
      podFailurePolicy:
        rules:
          # A wrong catalog or a guard needs a person, and not another try.
          - action: FailJob
            onExitCodes:
              operator: In
              values: [2, 3]
      template:
        spec:
          restartPolicy: Never
          # SIGTERM lets the batch under way finish.
          terminationGracePeriodSeconds: 300
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: orphan-sweep
              image: registry.example/orphan-sweep:0.2.0
              args: [run]
              envFrom:
                - secretRef:
                    name: orphan-sweep
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
              resources:
                requests:
                  cpu: 200m
                  memory: 128Mi
                limits:
                  memory: 1Gi
              volumeMounts:
                - name: catalog
                  mountPath: /etc/orphan-sweep
                  readOnly: true
          volumes:
            - name: catalog
              configMap:
                name: orphan-sweep
