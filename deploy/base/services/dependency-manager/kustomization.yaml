components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -dependency-manager
labels: [{pairs: {app.kubernetes.io/component: dependency-manager}, includeSelectors: true}]
