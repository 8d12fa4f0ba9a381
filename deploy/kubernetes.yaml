# Stateless replicas, each on one GPU. docs/operating.md says what the cluster needs, and what to change for CPUs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postmood
spec:
  selector:
    matchLabels: {app: postmood}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  progressDeadlineSeconds: 2400
  template:
    metadata:
      labels: {app: postmood}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8002"}
    spec:
      automountServiceAccountToken: false
      # The pause below, 30 s to finish the posts in flight, and 20 s for Triton to stop.
      terminationGracePeriodSeconds: 75
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: postmood
          image: postmood:0.1.0  # built from this repository's Dockerfile, and pushed to your registry
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          resources:
            requests: {cpu: "8", memory: 16Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
            - {name: cache, mountPath: /var/cache/postmood}
          # Each probe is a real inference: Triton's own health endpoints pass over a dead backend.
          startupProbe:  # half an hour, to download the encoders and build the engines
            exec: &probe
              command: [postmood, probe, --timeout, "15"]
            periodSeconds: 20
            timeoutSeconds: 18
            failureThreshold: 90
          readinessProbe:
            exec: *probe
            periodSeconds: 5
            timeoutSeconds: 18
            failureThreshold: 2
          livenessProbe:  # patient, since `postmood serve` first restarts Triton itself
            exec: *probe
            periodSeconds: 30
            timeoutSeconds: 18
            failureThreshold: 6
          lifecycle:
            preStop:  # until balancers have heard that this replica is going
              sleep: {seconds: 10}
      volumes:
        - name: shared-memory  # requests and tensors pass between Triton's processes here, and the default 64 MB is too small
          emptyDir: {medium: Memory, sizeLimit: 4Gi}
        - name: cache
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: postmood
spec:
  selector: {app: postmood}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# gRPC keeps one connection, which a cluster IP would tie to one replica. A headless name lists them all.
apiVersion: v1
kind: Service
metadata:
  name: postmood-grpc
spec:
  clusterIP: None
  selector: {app: postmood}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: postmood
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: postmood}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: postmood_queue_seconds}  # from prometheus-adapter.yaml
        target: {type: AverageValue, averageValue: 100m}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 900}  # a replica is slow to bring back
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: postmood
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: postmood}
