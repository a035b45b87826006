apiVersion: v1
kind: Service
metadata:
  name: pooler
spec:
  selector: {app.kubernetes.io/name: pooler}
  ports:
    - {name: postgres, port: 6432, targetPort: postgres}
