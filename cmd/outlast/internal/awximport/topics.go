package awximport

import (
	"fmt"
	"strings"
)

var (
	fillSecrets   = topic{beforeApply, "Exports have no secrets. Put each in its file, which is empty now. Git ignores the folder."}
	blankSecret   = topic{beforeApply, "Older exports have \"\" for a secret, whether or not it was set. If one of these was not, remove it from its manifest."}
	askedAtLaunch = topic{beforeApply, "AWX asked for these at launch, and Outlast does not. Store each in its file, or remove the input and add a password question to the survey."}
	slackWebhook  = topic{beforeApply, "Outlast reaches Slack by an incoming webhook, and not with a bot's token. Make one for the channel, and a copy of the template for each further channel."}
	allowedHosts  = topic{beforeApply, "installation.yaml lets Outlast reach these hosts. Applying it REPLACES any Installation that you have: if so, add the hosts to yours, and delete the file."}
	unknownHost   = topic{beforeApply, "The export hides the URLs of these. Add their hosts to the Installation's allowed_hosts."}
	copyProject   = topic{beforeApply, "These projects are not in git, so apply uploads a folder for each, which you must supply. Nothing updates it but another apply."}
	passwordInURL = topic{beforeApply, "A user, password or token was taken out of these projects' scm_url. Give each a Source Control credential."}
	lostGalaxy    = topic{beforeApply, "These organizations lack a Galaxy server, so their roles and collections may come from another. Add it to galaxy_credentials."}
	wasConfined   = topic{beforeApply, "These kept their jobs to their own instance groups, and no longer do. Give them instance_groups and prevent_instance_group_fallback."}
	hostsMissing  = topic{beforeApply, "The export does not list these inventories' hosts and groups, as older ones never do. Add them to these files."}
	staleHosts    = topic{beforeApply, "An export does not say which hosts came from a source, so these files have all. Delete those that did: " +
		"otherwise they stay when the source drops them, and their variables go over the source's."}
	cloudSource = topic{beforeApply, "The settings of these sources are now a file in a project. The nodes need the plugin's collection and its Python libraries. " +
		"Try each with `outlast update inventory`."}
	needsEngine = topic{beforeApply, "Templates now name these images themselves. Their jobs wait for a node with podman or docker. " +
		"To use the node's own Ansible, remove execution_environment."}
	copiedCredential = topic{beforeApply, "These credentials are used by another organization, which now has a copy with the same secrets. " +
		"Its admins can use that in any job, so check that you want it."}
	copied = topic{beforeApply, "A definition can only use those of its own organization, so these have copies, which run beside the originals. " +
		"The other organization's roles and notifications cover a copy: whoever may execute all there can launch a copied template by itself. Check that you want it."}
	adopted = topic{beforeApply, "These templates had no organization, and are now in one. Its admins, and all with a role on the whole of it, have that role on them. " +
		"Check that they should."}
	nestedVariables = topic{beforeApply, "These nodes run a workflow that does not ask for variables, so AWX gave it only the answers to its survey. " +
		"It now gets all the outer workflow's variables, over its own and its nodes'. Check that no name is in both."}
	clearSecrets  = topic{beforeApply, "These variables are named like secrets. They are in the clear, as in AWX, and git does NOT ignore them. Move each to a credential, or encrypt it with ansible-vault."}
	lostApprovals = topic{beforeApply, "Older versions of `awx export` omit approvals, and one at the start of a workflow leaves no trace. Check that each workflow has its own."}
	superuser     = topic{beforeApply, "These users will be superusers. Check that they should."}
	applyInParts  = topic{beforeApply, "The manifests are past the 16 MiB of one apply. In this folder, first apply those with no organization in their names, " +
		"and then one organization at a time: `cat ORGANIZATION.*.yaml | outlast apply -f -`."}
)

var (
	unreadableList = topic{partlyLeftOut, "The export lacks these, or could not read them, so whatever AWX has there is missing. Export again as a superuser."}
	unknownList    = topic{leftOut, "The export has these beside the lists that Outlast knows."}
	nameless       = topic{leftOut, "These items have no name."}
	unreadable     = topic{leftOut, "These are not as AWX writes them. Correct the export, and import it again."}
	incomplete     = topic{leftOut, "The export lacks a part of these, without which they could do something else. Mend them in AWX, or export again as a superuser."}
	needsMissing   = topic{leftOut, "These need something that the export does not single out. Export everything, as a superuser, and give twins different names."}
	needsLeftOut   = topic{leftOut, "These need something that is left out. Mend that in AWX or in the export, and import again."}
	unsupported    = topic{leftOut, "Outlast cannot do the same for these."}
	refused        = topic{leftOut, "Apply would refuse these. Change them in AWX or in the export, and import again; or write their manifests by hand."}
	hiddenValue    = topic{leftOut, "These have $encrypted$ where Outlast keeps no secret, as among variables. Move the value to a credential or a password question."}
	absentType     = topic{leftOut, "Outlast lacks these of AWX's own credential types. Of the secret stores, it looks up only in HashiCorp Vault and OpenBao."}
	housekeeping   = topic{leftOut, "AWX's housekeeping needs no schedule here. To remove old jobs, set the Installation's retention."}
	applications   = topic{leftOut, "Outlast has no OAuth applications. Give each program a ServiceAccount and a token."}
	ownAdmin       = topic{leftOut, "Outlast has its own admin, who is a superuser and needs no roles."}
	lostSource     = topic{leftOut, "These sources are left out. Their inventories have the hosts that AWX last found, and will not follow changes until you add a source."}

	unusedEnvironment = topic{leftOut, "No template that is carried names these images. If one is AWX's global default, make it the image of the InstanceGroup default."}
	computedInventory = topic{leftOut, "These inventories are smart or constructed, and the export has no hosts for them. Write each with input_inventories, source_vars and limit."}
)

var (
	smartInventory       = topic{partlyLeftOut, "Outlast has no smart inventories. These have the hosts that matched at the export. A constructed inventory can follow changes."}
	constructedInventory = topic{partlyLeftOut, "An export does not name a constructed inventory's inputs. These have the hosts that AWX last built. " +
		"To follow changes, replace path with input_inventories, and the source_vars and limit of its source."}
	disabledHosts = topic{partlyLeftOut, "Disabled hosts are in a file of their own, which no job reads. To enable one, move it to the file beside that."}
	lostAudience  = topic{partlyLeftOut, "These no longer notify a template that is left out or missing."}
	lostWords     = topic{partlyLeftOut, "These have Outlast's usual words in place of yours. Messages take fields, but no filters, conditions or loops."}
	lostWebhook   = topic{partlyLeftOut, "These have lost their webhook."}
	lostSurvey    = topic{partlyLeftOut, "These have lost a disabled survey, which apply would refuse."}
	lostDefault   = topic{partlyLeftOut, "These questions have lost a default that is no right answer to them."}
	blankDefault  = topic{partlyLeftOut, "Older exports do not show whether a password question has a default. If one of these had, give it as {file: PATH}."}
	lostImage     = topic{partlyLeftOut, "These run with the node's own Ansible, as their image is unknown. Give them an execution_environment."}
	ignoredPrompt = topic{partlyLeftOut, "AWX ignores these, as the template does not ask for them, and apply would refuse them. Jobs run without them, as before."}
	lostRole      = topic{partlyLeftOut, "Outlast has no counterpart of these roles. To change projects, inventories, credentials or teams takes admin on the organization."}
	narrowedRole  = topic{partlyLeftOut, "These roles now only give use, or membership of the team."}
	idleRole      = topic{partlyLeftOut, "These roles are of, or on, something that is left out or missing."}

	organizationMember = topic{partlyLeftOut, "These were members or readers of an organization. Outlast needs no such role."}
)

var (
	enableSchedule = topic{atSwitch, "All schedules arrive disabled, so that nothing runs in both systems. These were enabled: disable each in AWX, then set enabled: true and apply."}
	moveWebhook    = topic{atSwitch, "Point these webhooks at the URLs that `outlast webhooks` prints."}
	setPassword    = topic{atSwitch, "These users cannot log in yet. Give each a password: {file: PATH}, or set up OIDC and give their teams oidc_groups."}
)

var (
	defaultGroup = topic{differs, "Exports omit instance groups, so all jobs will run in the group `default`. To place them, define InstanceGroups and set instance_groups."}
	notExported  = topic{differs, "Exports also omit job history, cached facts, tokens, the labels of nodes and schedules, and AWX's settings, such as its default timeouts, " +
		"extra environment and logins. None of those is carried. If `awx export` ended with an error, it omitted more, which this report cannot know. Numeric ids are new."}
	lookupsNotExported = topic{differs, "Exports omit the inputs that AWX looks up in a secret store. One that its type requires has a file to fill in. Add any other as a lookup."}
	strictPrompts      = topic{differs, "A launch that gives what its template does not ask for is refused. AWX ran it without."}
	widerRoles         = topic{differs, "Some roles allow more: execute also cancels others' jobs, use also updates an inventory, and execute on an organization runs ad hoc commands on what one may use."}
	strictJoins        = topic{differs, "A node that needs all its parents does not run if one ended as error or was canceled. AWX overlooked such a parent."}
	artifactOrder      = topic{differs, "Where branches join, a node's artifact always beats its ancestor's of that name. In a nested workflow, the outer one's variables beat artifacts. " +
		"In AWX either could be the other way round."}
	scheduleTiming = topic{differs, "A scheduled job that has not started within an hour is missed; max_lateness changes that. " +
		"Intervals count from the true DTSTART, and hourly and minutely ones keep their pace when the clocks change, so such a rule may run at other times: see `outlast schedule show NAME`."}
	sourceResults = topic{differs, "An inventory's first job updates its sources, and each update replaces what the last one found, as with overwrite and overwrite_vars. " +
		"Updates run with the node's Ansible, or in its group's image."}

	noImage        = topic{differs, "These name no image, and so had AWX's default Ansible and collections. They will have the node's own, unless its group has an image."}
	firstFetch     = topic{differs, "These projects do not update on launch. Their first job fetches the branch as it then is, which may be newer than AWX's last update."}
	pullPolicy     = topic{differs, "A node pulls an image when it lacks it, whatever these say. To get a newer one, name a new tag or a digest."}
	renamed        = topic{differs, "These have other names than their natural keys. A name is unique within its organization and kind, a user's is in lower case, and an approval's node is named after it."}
	noOrganization = topic{differs, "These had no organization. Each is now in those that use it, or else in `default`, and their admins can use and change it."}
	foreignTeam    = topic{differs, "A team gets roles only in its own organization. Those that these had in another are given to their present members."}
	openInventory  = topic{differs, "These have no inventory, and ask for one. AWX refused a launch without one; here the project's ansible.cfg then decides."}
	liftedLimit    = topic{differs, "An empty limit over a template's own means every host, and is now written as `all`. Check that it is meant."}
	keptPrompts    = topic{differs, "These workflows have an empty value, which in AWX can lift that of their nodes. Here the nodes keep theirs."}
	movedLimit     = topic{differs, "The limits of these workflows are now on the nodes that take one. The other nodes run without, as in AWX."}
	limitRefused   = topic{differs, "These workflows ask for a limit, but a launch with one is refused while a node would ignore it. Set ask_limit_on_launch on the node's template."}
	sourceAudience = topic{differs, "Those who were told of these sources' updates now hear of all the inventory's."}
	webhookBody    = topic{differs, "The usual body of these webhooks is not AWX's, and has no variables. Check their receivers against docs/notifications.md."}
	asSlack        = topic{differs, "These now have the type slack, whose messages their servers take too."}
	movedSecrets   = topic{differs, "The export had these in the clear. They are secrets here, so they are in files that git ignores."}

	selectedDefault = topic{differs, "The defaults of these multiselect questions only filled in AWX's form. Here a client, a schedule or a node that gives no answer gets them too."}

	certificatesChecked = topic{differs, "These credentials now have the server's certificate checked. If it cannot be, give them verify_ssl: false."}
)

// consequences say what it means to be without a field, by the end of its path.
var consequences = map[string]string{
	"ask_execution_environment_on_launch": "A launch cannot choose the image.",
	"ask_scm_branch_on_launch":            "The project lets nothing else choose its branch.",
	"custom_virtualenv":                   "Use an image, or the node's own Ansible.",
	"execution_environment":               "A node or a schedule runs in its template's image, and an update in its group's.",
	"host_config_key":                     "Outlast has no provisioning callbacks: have the host launch with a token and a limit.",
	"instance_id":                         "Hosts are told apart by name.",
	"labels":                              "Only templates, nodes and schedules have labels.",
	"max_hosts":                           "Outlast does not count hosts.",
	"signature_validation_credential":     "Outlast does NOT verify a project's signature.",
	"webhook_credential":                  "Outlast posts no status to GitHub or GitLab.",
}

// fieldLeft is the topic for a field that has a value, and that nothing has read.
func fieldLeft(path string) topic {
	consequence := consequences[path[strings.LastIndex(path, ".")+1:]]
	return topic{partlyLeftOut, strings.TrimSpace(fmt.Sprintf("The field `%.120s` is not carried. %s", path, consequence))}
}
