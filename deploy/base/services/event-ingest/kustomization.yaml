components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -event-ingest
labels: [{pairs: {app.kubernetes.io/component: event-ingest}, includeSelectors: true}]
