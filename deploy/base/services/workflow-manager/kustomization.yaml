components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -workflow-manager
labels: [{pairs: {app.kubernetes.io/component: workflow-manager}, includeSelectors: true}]
