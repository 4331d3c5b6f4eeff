# Not autoscaled: each new replica first rebuilds the whole database.
components: [../../../components/service]
nameSuffix: -history
labels: [{pairs: {app.kubernetes.io/component: history}, includeSelectors: true}]
