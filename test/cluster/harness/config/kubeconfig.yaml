apiVersion: v1
kind: Config
current-context: test
contexts: [{ name: test, context: { cluster: test, user: admin } }]
users: [{ name: admin, user: { token: 'TOKEN' } }]
clusters:
  - name: test
    cluster: { server: 'https://10.88.0.1:6443', certificate-authority: /run/cluster/certs/apiserver.crt }
