# The REST routes. They are here and not in the protos so that no outside proto has to be vendored.
type: google.api.Service
config_version: 3

http:
  rules:
    - selector: outlast.v1.JobService.LaunchJob
      post: /v1/jobs
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.CountJobs
      get: /v1/job_counts
    - selector: outlast.v1.JobService.LaunchAdHocCommand
      post: /v1/ad_hoc_commands
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.RelaunchJob
      post: /v1/jobs/{id}:relaunch
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.UpdateProject
      post: /v1/project_updates
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.UpdateInventory
      post: /v1/inventory_updates
      body: "*"
    - selector: outlast.v1.JobService.ApproveJob
      post: /v1/jobs/{id}:approve
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.DenyJob
      post: /v1/jobs/{id}:deny
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.CancelJob
      post: /v1/jobs/{id}:cancel
      body: "*"
      response_body: job
    - selector: outlast.v1.JobService.GetJob
      get: /v1/jobs/{id}
      response_body: job
    - selector: outlast.v1.JobService.ListJobs
      get: /v1/jobs
    - selector: outlast.v1.JobService.ReadOutput
      get: /v1/jobs/{id}/stdout
    - selector: outlast.v1.JobService.ListEvents
      get: /v1/jobs/{id}/events
    - selector: outlast.v1.JobService.ListHostResults
      get: /v1/jobs/{id}/hosts
    - selector: outlast.v1.QueueService.ExplainJob
      get: /v1/jobs/{id}/why
    - selector: outlast.v1.QueueService.GetQueue
      get: /v1/queue
      response_body: queue
    - selector: outlast.v1.QueueService.PauseQueue
      post: /v1/queue:pause
      body: "*"
      response_body: queue
    - selector: outlast.v1.QueueService.ResumeQueue
      post: /v1/queue:resume
      body: "*"
      response_body: queue
    - selector: outlast.v1.CatalogService.Apply
      post: /v1/definitions:apply
      body: "*"
    - selector: outlast.v1.CatalogService.ListDefinitions
      get: /v1/definitions
    - selector: outlast.v1.CatalogService.GetDefinition
      get: /v1/definitions/{kind}/{name}
      response_body: definition
    - selector: outlast.v1.CatalogService.GetManifest
      get: /v1/definitions/{kind}/{name}/manifest
    - selector: outlast.v1.CatalogService.DeleteDefinition
      delete: /v1/definitions/{kind}/{name}
    - selector: outlast.v1.NodeService.ListNodes
      get: /v1/nodes
    - selector: outlast.v1.NodeService.GetNode
      get: /v1/nodes/{name}
      response_body: node
    - selector: outlast.v1.NodeService.DrainNode
      post: /v1/nodes/{name}:drain
      body: "*"
      response_body: node
    - selector: outlast.v1.NodeService.ResumeNode
      post: /v1/nodes/{name}:resume
      body: "*"
      response_body: node
    - selector: outlast.v1.NodeService.ReconfigureNode
      post: /v1/nodes/{name}:reconfigure
      body: "*"
      response_body: node
    - selector: outlast.v1.NodeService.ForgetNode
      post: /v1/nodes/{name}:forget
      body: "*"
    - selector: outlast.v1.NodeService.RevokeNode
      post: /v1/nodes/{name}:revoke
      body: "*"
    - selector: outlast.v1.JoinTokenService.CreateJoinToken
      post: /v1/join_tokens
      body: "*"
    - selector: outlast.v1.JoinTokenService.ListJoinTokens
      get: /v1/join_tokens
    - selector: outlast.v1.JoinTokenService.RevokeJoinToken
      post: /v1/join_tokens/{name}:revoke
      body: "*"
      response_body: join_token
    - selector: outlast.v1.ReplicaService.ListReplicas
      get: /v1/replicas
    - selector: outlast.v1.ReplicaService.PromoteReplica
      post: /v1/replicas/{name}:promote
      body: "*"
    - selector: outlast.v1.ReplicaService.WeighReplica
      post: /v1/replicas/{name}:weigh
      body: "*"
      response_body: replica
    - selector: outlast.v1.DoctorService.Examine
      get: /v1/doctor
    - selector: outlast.v1.AccountService.BeginLogin
      get: /v1/login
    - selector: outlast.v1.AccountService.Login
      post: /v1/login
      body: "*"
    - selector: outlast.v1.AccountService.CreateLoginLink
      post: /v1/login_links
      body: "*"
    - selector: outlast.v1.AccountService.Logout
      post: /v1/logout
      body: "*"
    - selector: outlast.v1.AccountService.ChangePassword
      post: /v1/me:change_password
      body: "*"
    - selector: outlast.v1.AccountService.CreateToken
      post: /v1/tokens
      body: "*"
    - selector: outlast.v1.AccountService.ListTokens
      get: /v1/tokens
    - selector: outlast.v1.AccountService.RevokeToken
      post: /v1/tokens/{id}:revoke
      body: "*"
      response_body: token
    - selector: outlast.v1.AccountService.ListOIDCUsers
      get: /v1/oidc_users
    - selector: outlast.v1.AccountService.DisableOIDCUser
      post: /v1/oidc_users/{name}:disable
      body: "*"
      response_body: user
    - selector: outlast.v1.AccountService.EnableOIDCUser
      post: /v1/oidc_users/{name}:enable
      body: "*"
      response_body: user
    - selector: outlast.v1.AccountService.DeleteOIDCUser
      delete: /v1/oidc_users/{name}
    - selector: outlast.v1.AccessService.GetCaller
      get: /v1/me
      response_body: caller
    - selector: outlast.v1.AuditService.ListAuditEntries
      get: /v1/audit
    - selector: outlast.v1.KeyService.GetKey
      get: /v1/key
      response_body: key
    - selector: outlast.v1.KeyService.RotateKey
      post: /v1/key:rotate
      body: "*"
      response_body: key
    - selector: outlast.v1.ScheduleService.ListSchedules
      get: /v1/schedules
    - selector: outlast.v1.ScheduleService.GetSchedule
      get: /v1/schedules/{name}
      response_body: schedule
    - selector: outlast.v1.ScheduleService.PreviewSchedule
      post: /v1/schedules:preview
      body: "*"
    - selector: outlast.v1.ScheduleService.DisableSchedule
      post: /v1/schedules/{name}:disable
      body: "*"
      response_body: schedule
    - selector: outlast.v1.ScheduleService.EnableSchedule
      post: /v1/schedules/{name}:enable
      body: "*"
      response_body: schedule
    - selector: outlast.v1.WebhookService.DeliverWebhook
      post: /v1/webhooks/{organization}/{kind}/{template}
      body: "*"
    - selector: outlast.v1.WebhookService.ListWebhooks
      get: /v1/webhooks
    - selector: outlast.v1.NotificationService.TestNotification
      post: /v1/notification_templates/{name}:test
      body: "*"
      response_body: notification
    - selector: outlast.v1.NotificationService.ListNotifications
      get: /v1/notifications
