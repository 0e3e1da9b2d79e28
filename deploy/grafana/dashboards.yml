apiVersion: 1
providers:
  - name: itemstream
    type: file
    options:
      path: /etc/itemstream
