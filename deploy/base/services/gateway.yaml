# gRPC and REST share this port. Whatever stands in front must pass TLS through.
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: outlast, app.kubernetes.io/component: gateway}
  ports:
    - {name: https, port: 7700, targetPort: https}
