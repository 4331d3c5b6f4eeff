components: [../../../components/service]
nameSuffix: -reaper
labels: [{pairs: {app.kubernetes.io/component: reaper}, includeSelectors: true}]
