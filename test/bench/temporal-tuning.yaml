# It is not to call home.
frontend.enableServerVersionCheck: [value: false]

# Standalone activities, which are Temporal's own form for a single job.
history.enableChasm: [value: true]
activity.enableStandalone: [value: true]

# Out of reach, so that the figures are not those of a rate limiter. The default of the last would make a hop 50 ms.
frontend.rps: &unlimited [value: 100000]
frontend.namespaceRPS: *unlimited
frontend.namespaceCount: *unlimited
frontend.persistenceMaxQPS: *unlimited
history.rps: *unlimited
history.persistenceMaxQPS: *unlimited
matching.rps: *unlimited
matching.persistenceMaxQPS: *unlimited
history.transferProcessorMaxPollRPS: *unlimited

# These spare a task its trips through the queue's partitions.
matching.numTaskqueueReadPartitions: [value: 1]
matching.numTaskqueueWritePartitions: [value: 1]
system.enableActivityEagerExecution: [value: true]

# Each is 512 by default, and work that no job waits for would crowd out the rest.
history.transferProcessorSchedulerWorkerCount: [value: 16]
history.timerProcessorSchedulerWorkerCount: [value: 1]
history.visibilityProcessorSchedulerWorkerCount: [value: 1]
