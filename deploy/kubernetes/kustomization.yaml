# kubectl apply --kustomize deploy/kubernetes, after setting the image and worker.toml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, serve.yaml]
images:
  - name: itemstream
    newName: itemstream
    newTag: "0.1.0"
configMapGenerator:
  - name: itemstream
    files: [worker.toml]
