apiVersion: apps/v1
kind: Deployment
metadata:
  name: itemstream-serve
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: itemstream
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: itemstream
        app.kubernetes.io/component: serve
    spec:
      automountServiceAccountToken: false
      # Kubernetes would name variables after our services, and ITEMSTREAM_ ones are settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: serve
          image: itemstream
          args: [serve, --config, /etc/itemstream/worker.toml, --host, 0.0.0.0, --port, "8080"]
          ports:
            - name: http
              containerPort: 8080
          # It listens once it has caught up.
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 1Gi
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
# It has no login. Keep it within the cluster, or put a proxy with one in front.
apiVersion: v1
kind: Service
metadata:
  name: itemstream-serve
spec:
  selector:
    app.kubernetes.io/name: itemstream
    app.kubernetes.io/component: serve
  ports:
    - name: http
      port: 8080
