# Name your image below and your server in pooler.toml, then:
#
#     kubectl create secret generic pooler-users --from-file=userlist.txt
#     kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
images:
  - name: pooler
    newName: registry.example.com/pooler
    newTag: "1.0.0"
# Its name ends in a hash of the file, so a change rolls the pods.
configMapGenerator:
  - name: pooler
    files: [pooler.toml]
