components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -placement
labels: [{pairs: {app.kubernetes.io/component: placement}, includeSelectors: true}]
