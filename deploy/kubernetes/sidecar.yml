# A model server, and in the same pod a sidecar that adds intervals to its answers. See docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cars
spec:
  replicas: 2
  selector:
    matchLabels: {app: cars}
  template:
    metadata:
      labels: {app: cars}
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
        # Your own image: here, MLServer with a model named cars.
        - name: model
          image: cars-model:1
          ports:
            - {name: model, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /v2/models/cars/ready, port: model}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          env:
            - {name: MLSERVER_METRICS_DIR, value: /tmp/metrics}
            - {name: MLSERVER_ENVIRONMENTS_DIR, value: /tmp/environments}
          volumeMounts:
            - {name: model-tmp, mountPath: /tmp}
        - name: intervals
          image: giveortake:0.1.0
          args: [serve]
          env:
            - {name: GIVEORTAKE_BUNDLE, value: /bundle/cars.zip}
            - {name: GIVEORTAKE_UPSTREAM, value: "cars=kserve_v2:http://127.0.0.1:8080/v2/models/cars"}
            - {name: GIVEORTAKE_KEYS_FILE, value: /etc/giveortake/keys}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 1536Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: bundle, mountPath: /bundle, readOnly: true}
            - {name: keys, mountPath: /etc/giveortake, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: bundle, configMap: {name: cars-bundle}}
        - {name: keys, secret: {secretName: giveortake-keys}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
        - {name: model-tmp, emptyDir: {sizeLimit: 1Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: cars
spec:
  selector: {app: cars}
  ports:
    - {name: http, port: 8000, targetPort: http}
