components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -catalog
labels: [{pairs: {app.kubernetes.io/component: catalog}, includeSelectors: true}]
