port: 9090
