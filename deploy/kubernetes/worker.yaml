apiVersion: apps/v1
kind: Deployment
metadata:
  name: itemstream-worker
spec:
  replicas: 2
  # One at a time, and each has restored its partitions before the next goes.
  minReadySeconds: 15
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: itemstream
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: itemstream
        app.kubernetes.io/component: worker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # On SIGTERM a worker publishes, writes its checkpoints and leaves the group.
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: itemstream
              app.kubernetes.io/component: worker
      automountServiceAccountToken: false
      # Kubernetes would name variables after our services, and ITEMSTREAM_ ones are settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: itemstream
          args: [run, --config, /etc/itemstream/worker.toml]
          ports:
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            limits:
              memory: 2Gi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/itemstream
            - name: secrets
              mountPath: /run/secrets/itemstream
      volumes:
        - name: config
          configMap:
            name: itemstream
        - name: secrets
          secret:
            secretName: itemstream
            optional: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: itemstream-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: itemstream
      app.kubernetes.io/component: worker
---
# It gives Prometheus each worker's address, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: itemstream-worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: itemstream
    app.kubernetes.io/component: worker
  ports:
    - name: metrics
      port: 9464
