# The types that are built in. Their names, field ids and variables are AWX's.
kind: CredentialType
name: Machine
description: Logs in to a playbook's hosts, and becomes another user there.
inputs:
  fields:
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: ssh_key_data, label: Private key, secret: true, multiline: true, format: ssh_private_key}
    - {id: ssh_public_key_data, label: Certificate for the key, secret: true, multiline: true}
    - {id: ssh_key_unlock, label: Passphrase of the key, secret: true}
    - {id: become_method, label: Become method, help_text: 'Such as sudo, su or doas.'}
    - {id: become_username, label: User to become}
    - {id: become_password, label: Become password, secret: true}
---
kind: CredentialType
name: Source Control
description: Logs in to a project's git server.
inputs:
  fields:
    - {id: username, label: User name}
    - {id: password, label: Password or access token, secret: true}
    - {id: ssh_key_data, label: Private key, secret: true, multiline: true, format: ssh_private_key}
    - {id: ssh_key_unlock, label: Passphrase of the key, secret: true}
---
kind: CredentialType
name: Vault
description: Opens what ansible-vault has encrypted.
inputs:
  fields:
    - {id: vault_password, label: Password, secret: true}
    - {id: vault_id, label: Vault id, help_text: Tells several passwords of one job apart.}
  required: [vault_password]
---
kind: CredentialType
name: Container Registry
description: Pulls an image. The job itself never gets it.
inputs:
  fields:
    - {id: host, label: Registry, default: quay.io}
    - {id: username, label: User name}
    - {id: password, label: Password or token, secret: true}
    - {id: verify_ssl, label: Check the certificate, type: boolean, default: true}
  required: [host]
---
kind: CredentialType
name: Ansible Galaxy/Automation Hub API Token
description: A server that project updates install roles and collections from.
inputs:
  fields:
    - {id: url, label: Server, format: url}
    - {id: auth_url, label: Token endpoint, format: url, help_text: For a server behind Keycloak.}
    - {id: token, label: API token, secret: true}
  required: [url]
---
kind: CredentialType
name: HashiCorp Vault Secret Lookup
description: Fetches other credentials' inputs from HashiCorp Vault or OpenBao. No job gets it.
inputs:
  fields:
    - {id: url, label: Server, format: url}
    - {id: token, label: Token, secret: true}
    - {id: role_id, label: AppRole role id}
    - {id: secret_id, label: AppRole secret id, secret: true}
    - {id: default_auth_path, label: Where AppRole is mounted, default: approle}
    - {id: namespace, label: Namespace}
    - {id: cacert, label: CA certificates, multiline: true, help_text: In place of the system's.}
    - {id: api_version, label: Version of the key-value engine, choices: [v1, v2], default: v1}
  required: [url]
---
kind: CredentialType
name: Network
description: Logs in to network devices, for the modules that read ANSIBLE_NET_USERNAME.
inputs:
  fields:
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: ssh_key_data, label: Private key, secret: true, multiline: true, format: ssh_private_key}
    - {id: ssh_key_unlock, label: Passphrase of the key, secret: true}
    - {id: authorize, label: Enter privileged mode, type: boolean}
    - {id: authorize_password, label: Password for privileged mode, secret: true}
  required: [username]
injectors:
  file:
    template: '{{ ssh_key_data }}'
  env:
    ANSIBLE_NET_USERNAME: '{{ username }}'
    ANSIBLE_NET_PASSWORD: '{{ password }}'
    ANSIBLE_NET_SSH_KEYFILE: '{{ tower.filename if ssh_key_data else omit }}'
    ANSIBLE_NET_AUTHORIZE: '{{ authorize | int }}'
    ANSIBLE_NET_AUTH_PASS: '{{ authorize_password if authorize else omit }}'
---
kind: CredentialType
name: Amazon Web Services
description: An access key, for amazon.aws and the aws command.
inputs:
  fields:
    - {id: username, label: Access key id}
    - {id: password, label: Secret access key, secret: true}
    - {id: security_token, label: Session token, secret: true}
  required: [username, password]
injectors:
  env:
    AWS_ACCESS_KEY_ID: '{{ username }}'
    AWS_SECRET_ACCESS_KEY: '{{ password }}'
    AWS_SECURITY_TOKEN: '{{ security_token | default(omit) }}'
    AWS_SESSION_TOKEN: '{{ security_token | default(omit) }}'
---
kind: CredentialType
name: Microsoft Azure Resource Manager
description: A service principal or else a user, for azure.azcollection.
inputs:
  fields:
    - {id: subscription, label: Subscription id}
    - {id: client, label: Client id}
    - {id: secret, label: Client secret, secret: true}
    - {id: tenant, label: Tenant id}
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: cloud_environment, label: Cloud, help_text: 'For one other than the public cloud, such as AzureUSGovernment.'}
  required: [subscription]
injectors:
  env:
    AZURE_SUBSCRIPTION_ID: '{{ subscription }}'
    AZURE_CLIENT_ID: '{{ client if client and tenant else omit }}'
    AZURE_SECRET: '{{ secret if client and tenant else omit }}'
    AZURE_TENANT: '{{ tenant if client and tenant else omit }}'
    AZURE_AD_USER: '{{ omit if client and tenant else username }}'
    AZURE_PASSWORD: '{{ omit if client and tenant else password }}'
    AZURE_CLOUD_ENVIRONMENT: '{{ cloud_environment | default(omit) }}'
---
kind: CredentialType
name: Google Compute Engine
description: A service account, for google.cloud and Google's client libraries.
inputs:
  fields:
    - {id: username, label: Address of the service account}
    - {id: project, label: Project id}
    - {id: ssh_key_data, label: Private key, secret: true, multiline: true, format: ssh_private_key, help_text: The private_key of its JSON file.}
  required: [username, ssh_key_data]
injectors:
  file:
    template: |
      {
        "type": "service_account",
        "project_id": {{ project | default('') | tojson }},
        "client_email": {{ username | tojson }},
        "private_key": {{ ssh_key_data | tojson }},
        "token_uri": "https://oauth2.googleapis.com/token"
      }
  env:
    GCE_EMAIL: '{{ username }}'
    GCE_PROJECT: '{{ project }}'
    GCE_CREDENTIALS_FILE_PATH: '{{ tower.filename }}'
    GCP_AUTH_KIND: serviceaccount
    GCP_ENV_TYPE: tower
    GCP_PROJECT: '{{ project }}'
    GCP_SERVICE_ACCOUNT_FILE: '{{ tower.filename }}'
    GOOGLE_APPLICATION_CREDENTIALS: '{{ tower.filename }}'
---
kind: CredentialType
name: VMware vCenter
description: A user of vCenter, for community.vmware and vmware.vmware.
inputs:
  fields:
    - {id: host, label: Host}
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: verify_ssl, label: Check the certificate, type: boolean, default: true}
  required: [host, username, password]
injectors:
  env:
    VMWARE_HOST: '{{ host }}'
    VMWARE_USER: '{{ username }}'
    VMWARE_PASSWORD: '{{ password }}'
    VMWARE_VALIDATE_CERTS: '{{ verify_ssl }}'
---
kind: CredentialType
name: OpenStack
description: A clouds.yaml with one cloud, named devstack, for openstack.cloud.
inputs:
  fields:
    - {id: host, label: Authentication URL}
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: project, label: Project}
    - {id: project_domain_name, label: Domain of the project}
    - {id: domain, label: Domain}
    - {id: region, label: Region}
    - {id: verify_ssl, label: Check the certificate, type: boolean, default: true}
  required: [host, username, password, project]
injectors:
  file:
    template: |
      clouds:
        devstack:
          verify: {{ verify_ssl | tojson }}
          {%- if region %}
          region_name: {{ region | tojson }}
          {%- endif %}
          auth:
            auth_url: {{ host | tojson }}
            username: {{ username | tojson }}
            password: {{ password | tojson }}
            project_name: {{ project | tojson }}
            {%- if project_domain_name %}
            project_domain_name: {{ project_domain_name | tojson }}
            {%- endif %}
            {%- if domain %}
            domain_name: {{ domain | tojson }}
            {%- endif %}
  env:
    OS_CLIENT_CONFIG_FILE: '{{ tower.filename }}'
---
kind: CredentialType
name: OpenShift or Kubernetes API Bearer Token
description: A token, for kubernetes.core.
inputs:
  fields:
    - {id: host, label: URL of the API}
    - {id: bearer_token, label: Token, secret: true}
    - {id: verify_ssl, label: Check the certificate, type: boolean, default: true}
    - {id: ssl_ca_cert, label: CA certificates, secret: true, multiline: true}
  required: [host, bearer_token]
injectors:
  file:
    template: '{{ ssl_ca_cert }}'
  env:
    K8S_AUTH_HOST: '{{ host }}'
    K8S_AUTH_API_KEY: '{{ bearer_token }}'
    K8S_AUTH_VERIFY_SSL: '{{ verify_ssl }}'
    K8S_AUTH_SSL_CA_CERT: '{{ tower.filename if verify_ssl and ssl_ca_cert else omit }}'
---
kind: CredentialType
name: Red Hat Satellite 6
description: A user of Satellite or Foreman, for theforeman.foreman.
inputs:
  fields:
    - {id: host, label: URL}
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
  required: [host, username, password]
injectors:
  env:
    FOREMAN_SERVER: '{{ host }}'
    FOREMAN_USER: '{{ username }}'
    FOREMAN_PASSWORD: '{{ password }}'
---
kind: CredentialType
name: Red Hat Virtualization
description: A user of RHV or oVirt, for ovirt.ovirt.
inputs:
  fields:
    - {id: host, label: URL of the API}
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: ca_file, label: Path of the CA certificates on the node}
  required: [host, username, password]
injectors:
  file:
    # Python reads an indented line as more of the value before it.
    template: |
      [ovirt]
      ovirt_url={{ host | indent }}
      ovirt_username={{ username | indent }}
      ovirt_password={{ password | indent }}
      {% if ca_file %}ovirt_ca_file={{ ca_file | indent }}{% endif %}
  env:
    OVIRT_INI_PATH: '{{ tower.filename }}'
    OVIRT_URL: '{{ host }}'
    OVIRT_USERNAME: '{{ username }}'
    OVIRT_PASSWORD: '{{ password }}'
---
kind: CredentialType
name: Red Hat Ansible Automation Platform
description: A user or a token of AWX or the automation controller, for awx.awx.
inputs:
  fields:
    - {id: host, label: URL}
    - {id: username, label: User name}
    - {id: password, label: Password, secret: true}
    - {id: oauth_token, label: Token, secret: true}
    - {id: verify_ssl, label: Check the certificate, type: boolean, default: true}
  required: [host]
injectors:
  env:
    CONTROLLER_HOST: '{{ host }}'
    CONTROLLER_USERNAME: '{{ username }}'
    CONTROLLER_PASSWORD: '{{ password }}'
    CONTROLLER_OAUTH_TOKEN: '{{ oauth_token }}'
    CONTROLLER_VERIFY_SSL: '{{ verify_ssl }}'
    TOWER_HOST: '{{ host }}'
    TOWER_USERNAME: '{{ username }}'
    TOWER_PASSWORD: '{{ password }}'
    TOWER_OAUTH_TOKEN: '{{ oauth_token }}'
    TOWER_VERIFY_SSL: '{{ verify_ssl }}'
---
kind: CredentialType
name: Terraform backend configuration
description: The settings of a state backend, for cloud.terraform.
inputs:
  fields:
    - {id: configuration, label: Settings in HCL, secret: true, multiline: true}
    - {id: gce_credentials, label: JSON file of a Google service account, secret: true, multiline: true}
  required: [configuration]
injectors:
  file:
    template.backend: '{{ configuration }}'
    template.google: '{{ gce_credentials }}'
  env:
    TF_BACKEND_CONFIG_FILE: '{{ tower.filename.backend }}'
    GOOGLE_BACKEND_CREDENTIALS: '{{ tower.filename.google if gce_credentials else omit }}'
---
kind: CredentialType
name: GitHub Personal Access Token
description: A token, for the gh command and GitHub's API.
inputs:
  fields:
    - {id: token, label: Token, secret: true}
  required: [token]
injectors:
  env:
    GITHUB_TOKEN: '{{ token }}'
---
kind: CredentialType
name: GitLab Personal Access Token
description: A token, for the glab command and GitLab's API.
inputs:
  fields:
    - {id: token, label: Token, secret: true}
  required: [token]
injectors:
  env:
    GITLAB_TOKEN: '{{ token }}'
