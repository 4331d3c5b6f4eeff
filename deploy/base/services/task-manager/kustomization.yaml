components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -task-manager
labels: [{pairs: {app.kubernetes.io/component: task-manager}, includeSelectors: true}]
