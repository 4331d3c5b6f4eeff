port: 8080
tier: from-group-vars
region: from-the-inventory
