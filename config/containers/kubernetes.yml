# One daemon with a disk of its own. Push the image to your registry and name it below, then:
#
#   kubectl create configmap slotweir --from-file=config/slotweir.toml
#   kubectl create secret generic slotweir --from-env-file=env    # SOURCE_URL, RPC_URL, NATS_HOST
#   kubectl apply -f config/containers/kubernetes.yml
apiVersion: v1
kind: Service
metadata:
  name: slotweir
spec:
  clusterIP: None
  # Metrics matter most while it is not ready.
  publishNotReadyAddresses: true
  selector: { app: slotweir }
  ports: [{ name: metrics, port: 9464 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: slotweir
spec:
  serviceName: slotweir
  # Each replica would send every event, unless its source is Kafka.
  replicas: 1
  selector:
    matchLabels: { app: slotweir }
  template:
    metadata:
      labels: { app: slotweir }
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: slotweir
          image: registry.example.com/slotweir:0.1.0
          envFrom: [{ secretRef: { name: slotweir } }]
          ports: [{ name: metrics, containerPort: 9464 }]
          # The port opens once the plugins are compiled and the spools are checked.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/slotweir, readOnly: true }
            - { name: data, mountPath: /var/lib/slotweir }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: slotweir } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Each sink's spool takes up to 1 GiB by default.
        resources:
          requests: { storage: 5Gi }
