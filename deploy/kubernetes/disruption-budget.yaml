apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pooler
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: pooler}
