# API processes and workers, on your own PostgreSQL and bucket. docs/deploying.md makes the two Secrets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: giveortake-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: giveortake-api}
  template:
    metadata:
      labels: {app: giveortake-api}
    spec:
      # A Service named giveortake would otherwise set GIVEORTAKE_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: giveortake:0.1.0
          args: [api]
          envFrom:
            - secretRef: {name: giveortake-stores}
          env:
            - {name: GIVEORTAKE_KEYS_FILE, value: /etc/giveortake/keys}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # Not /health/ready: loaded predictors answer while the database is down, so the pod must stay in.
          readinessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests keep coming until every node has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/giveortake, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: keys, secret: {secretName: giveortake-keys}}
        - {name: data, emptyDir: {sizeLimit: 20Gi}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: giveortake
spec:
  selector: {app: giveortake-api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: giveortake-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: giveortake-api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: giveortake-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: giveortake-worker}
  template:
    metadata:
      labels: {app: giveortake-worker}
    spec:
      terminationGracePeriodSeconds: 60
      # A Service named giveortake would otherwise set GIVEORTAKE_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        # It has no port to probe. If its heartbeat stops, the other workers take its work.
        - name: worker
          image: giveortake:0.1.0
          args: [worker]
          envFrom:
            - secretRef: {name: giveortake-stores}
          env:
            # There is a slot for each CPU of the limit, and all of them must fit in its memory.
            - {name: GIVEORTAKE_JOB_MEMORY_MB, value: "3500"}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {cpu: "2", memory: 8Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {sizeLimit: 20Gi}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
