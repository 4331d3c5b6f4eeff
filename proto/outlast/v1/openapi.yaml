# What the generator of docs/openapi.swagger.json cannot tell from the protos: where internal/apijson
# differs from protobuf's JSON. A test there fails if a field is missing here. The Makefile makes
# the int64s numbers, as these options reach neither lists nor paths.
openapiOptions:
  file:
    - file: outlast/v1/job_service.proto
      option:
        info:
          title: Outlast
          version: v1
          description: >-
            Answers show every field, except those that are unset: optional fields, objects, and
            enums with no value. A request with an unknown field is refused. A field of variables is
            an object in answers; a request may also give it as a string of JSON or YAML.
            A Value that has text is a string in answers, and `$encrypted$` if it is a secret. A request may
            give it as a string, a number or a boolean, or as an object.
          license: {name: Apache-2.0}
        securityDefinitions:
          security:
            bearer:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word `Bearer`, a space and the token.
        security:
          - securityRequirement: {bearer: {}}
  method:
    - method: outlast.v1.JobService.ReadOutput
      option:
        produces: [text/plain]
        responses:
          "200":
            description: The exact bytes of the output, which need not be UTF-8.
            schema:
              jsonSchema: {type: [STRING], format: binary}
    - {method: outlast.v1.AccountService.BeginLogin, option: &tokenless {security: [{}]}}
    - {method: outlast.v1.AccountService.Login, option: *tokenless}
    - {method: outlast.v1.WebhookService.DeliverWebhook, option: *tokenless}
  field:
    - {field: outlast.v1.Job.artifacts, option: &variables {type: [OBJECT]}}
    - {field: outlast.v1.Job.extra_vars, option: *variables}
    - {field: outlast.v1.Node.attributes, option: *variables}
    - {field: outlast.v1.Event.event_data, option: *variables}
    - {field: outlast.v1.LaunchJobRequest.extra_vars, option: *variables}
    - {field: outlast.v1.LaunchJobRequest.survey_answers, option: *variables}
    - {field: outlast.v1.JobTemplate.extra_vars, option: *variables}
    - {field: outlast.v1.WorkflowTemplate.extra_vars, option: *variables}
    - {field: outlast.v1.LaunchAdHocCommandRequest.extra_vars, option: *variables}
    - {field: outlast.v1.WorkflowTemplateNode.extra_data, option: *variables}
    - {field: outlast.v1.Inventory.source_vars, option: *variables}
    - {field: outlast.v1.InstanceGroup.pod_spec_override, option: *variables}
    - {field: outlast.v1.Schedule.extra_data, option: *variables}
    - {field: outlast.v1.CredentialInjectors.extra_vars, option: *variables}
