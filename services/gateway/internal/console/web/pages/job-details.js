import { h } from "../core/dom.js";
import { absolute, between, bytes, duration, sentence, words } from "../core/format.js";
import { memberText } from "../core/json.js";
import { hasEnded } from "../core/queries.js";
import { jobLink, linkTo, templateLink, templateOf } from "../core/route.js";
import { revisionList } from "../parts/approval.js";
import { card, chips, codeBlock, facts, note, table } from "../parts/layout.js";
import { empty, prose } from "../parts/states.js";
import { badge, jobLooks, kindNames, look, lookUp } from "../parts/status.js";

/** @import * as api from "../api.js" */

/** @param {api.Job} job */
export function timeline(job) {
  const entries = job.timeline.map(({ time = "", event, message, handlers }) =>
    h(
      "li",
      {},
      h("time", { datetime: time, title: absolute(time) }, `+${between(job.created ?? time, time)}`),
      h(
        "div",
        {},
        h("strong", {}, words(event)),
        h("span.hint", {}, handlers.map(({ service }) => service).join(", ")),
        h("p", {}, prose(message)),
      ),
    ),
  );
  const attempts = table(
    [
      { title: "Status", kind: "state", cell: ({ status }) => badge(lookUp(jobLooks, status)) },
      {
        title: "Attempt",
        kind: "wide",
        cell: ({ number, node, explanation }) => [`${number}${node && `, on ${node}`}`, note(explanation)],
      },
      { title: "Ran for", kind: "number", cell: ({ started, finished }) => started && between(started, finished) },
    ],
    job.earlier_attempts,
    ({ number }) => number,
  );
  const runsOnNode = job.kind !== "workflow_job" && job.kind !== "workflow_approval";
  return h(
    "div.columns",
    {},
    card("Timeline", h("ol.timeline", {}, entries), h("span.aside", {}, job.created && absolute(job.created))),
    h("div.column", {}, runsOnNode && card("Receipt", receipt(job)), job.earlier_attempts.length > 0 && card("Earlier attempts", attempts)),
  );
}

/** @param {api.Job} job */
function receipt(job) {
  if (!job.receipt) {
    if (!hasEnded(job)) return empty("None yet", "When the job ends, what its node wrote is compared with what is stored.");
    return empty("None", job.started ? "Its node has not said how it ended, so its output may be incomplete." : "The job never started.");
  }
  const { verified, stored_bytes, stored_sha256, written_bytes, written_sha256 } = job.receipt;
  const side = (/** @type {number} */ size, /** @type {string} */ hash) => [
    bytes(size),
    h("div", {}, hash ? h("code", {}, hash) : "No checksum, as a part was lost."),
  ];
  return facts([
    ["Output", badge(verified ? look("Stored whole", "check", "good") : look("Differs from what the node wrote", "warning", "bad"))],
    ["Written", side(written_bytes, written_sha256)],
    ["Stored", side(stored_bytes, stored_sha256)],
  ]);
}

/** @param {api.Job & {source: string}} job */
export function details(job) {
  const template = templateOf(job);
  const linked = (/** @type {number} */ id) => id > 0 && h("a.listed", { href: jobLink(id) }, `#${id}`);
  const settings = facts([
    ["Kind", job.kind && kindNames[job.kind]],
    ["Template", template && h("a", { href: templateLink(template) }, template.name)],
    ["Organization", job.organization],
    ["Launch", job.launch_type && `${words(job.launch_type)}, by ${job.launched_by}`],
    ["Schedule", job.schedule],
    ["Relaunch of", linked(job.relaunch_of)],
    ["Updates", job.dependencies.map(linked)],
    ["Question", job.approval?.description],
    ["Decided by", job.approval?.decided_by],
    ["Comment", job.approval?.comment],
    ["Created", job.created && absolute(job.created)],
    ["Started", job.started && absolute(job.started)],
    ["Finished", job.finished && absolute(job.finished)],
    ["Exit code", job.exit_code?.toString()],
    ["Projects", job.revisions.length > 0 ? revisionList(job.revisions) : job.project],
    ["Inventory", job.inventory],
    ["Limit", job.limit],
    ["Tags", job.job_tags],
    ["Skipped tags", job.skip_tags],
    ["Arguments", job.module_args],
    ["Mode", job.job_type && sentence([job.job_type, job.diff_mode && "diff", job.become_enabled && "become"].filter(Boolean).join(", "))],
    ["Forks", job.forks],
    ["Verbosity", job.verbosity],
    ["Timeout", job.timeout && duration(job.timeout * 1000)],
    ["Priority", job.priority],
    ["Group", job.group || job.instance_groups.join(", ")],
    ["Image", job.execution_environment],
    ["Pod", job.pod],
    ["Credentials", chips(job.credentials)],
    ["Locks", chips(job.locks)],
    ["Labels", job.labels.map((label) => h("a.chip", { href: linkTo(["jobs"], { label }) }, label))],
    ["Trace", job.trace_id],
  ]);
  const [variables, artifacts] = [memberText(job.source, "extra_vars"), memberText(job.source, "artifacts")];
  const title = job.approval ? "Inherited artifacts" : "Variables";
  const whyNone = job.approval ? "No node before it left any." : "Neither its template nor its launch gave any.";
  return h(
    "div.columns",
    {},
    card("Settings", settings),
    h(
      "div.column",
      {},
      card(title, variables ? codeBlock(variables, title) : empty("None", whyNone)),
      artifacts && card("Artifacts", codeBlock(artifacts, "Artifacts")),
    ),
  );
}
