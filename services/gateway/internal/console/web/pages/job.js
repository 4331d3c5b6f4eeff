import { h } from "../core/dom.js";
import { count, sentence } from "../core/format.js";
import * as queries from "../core/queries.js";
import { seesFleet } from "../core/roles.js";
import { jobLink, linkTo, nodeLink } from "../core/route.js";
import { outputOf, outputPanel } from "../output/panel.js";
import { approvalCard } from "../parts/approval.js";
import { jobActions } from "../parts/job-actions.js";
import { jobName, organizationTag, runTime } from "../parts/job-lists.js";
import { heading, tabbed, when } from "../parts/layout.js";
import { callout, loaded, prose } from "../parts/states.js";
import { badge, jobLook, reasonName } from "../parts/status.js";
import { details, timeline } from "./job-details.js";
import { failureLink, hostResults } from "./job-hosts.js";
import { approvalsIn, runGraph, runNodes } from "./workflow.js";

/** @import * as api from "../api.js" */

/** @param {number} id */
export function jobPage(id) {
  const answer = queries.job(id);
  const title = answer.value ? `${jobName(answer.value)} #${id}: ${jobLook(answer.value).label}` : `Job #${id}`;
  return { title, body: loaded(answer, (job) => [jobHeading(job), standing(job), views(job)]) };
}

/** @param {api.Job} job */
function jobHeading(job) {
  return heading({
    above: [
      h("a", { href: linkTo(["jobs"]) }, "Jobs"),
      job.workflow_job_id > 0 && h("a", { href: jobLink(job.workflow_job_id) }, `Workflow #${job.workflow_job_id}`),
    ],
    title: [jobName(job), " ", h("span.id", {}, `#${job.id}`), " ", organizationTag(job.organization)],
    below: [
      badge(jobLook(job)),
      h("span", {}, "Launched ", when(job.created), ` by ${job.launched_by}`),
      job.started && job.kind !== "workflow_approval" && h("span", {}, `${job.finished ? "Ran" : "Running"} for ${runTime(job)}`),
      job.node && h("span", {}, "On ", seesFleet() ? h("a", { href: nodeLink(job.node) }, job.node) : job.node),
      job.attempt > 1 && h("span", {}, `Attempt ${job.attempt} of ${job.max_attempts}`),
    ],
    actions: jobActions(job),
  });
}

/** What to know first: a decision that is due, why it waits, or why it ended as it did. @param {api.Job} job */
function standing(job) {
  const due = job.kind === "workflow_approval" && job.status === "pending" ? [job] : approvalsIn(job);
  if (due.length > 0) return h("section.card", { "aria-label": "Approvals due" }, due.map(approvalCard));
  if (job.wait) {
    const { reason, message, job_ids, place, queue_length } = job.wait;
    return callout(
      { shape: "clock", tone: "warn" },
      h("strong", {}, `Why it waits: ${reasonName(reason).toLowerCase()}`),
      h("p", {}, prose(sentence(message))),
      h(
        "div.summary",
        {},
        place > 0 && h("span", {}, `Place ${count(place)} of ${count(queue_length)} in the queue`),
        job_ids.map((id) => h("a", { href: jobLink(id) }, `Job #${id}`)),
      ),
    );
  }
  const { tone } = jobLook(job);
  return (
    job.explanation && callout({ shape: tone === "bad" ? "warning" : "info", tone }, h("p", {}, prose(job.explanation)), failureLink(job))
  );
}

/** @param {api.Job & {source: string}} job */
function views(job) {
  const isRun = job.kind === "workflow_job";
  const hasOutput = !isRun && job.kind !== "workflow_approval";
  if (hasOutput) outputOf(job); // It is not read again for each change of tab.
  return tabbed({
    Output: hasOutput && (() => outputPanel(job)),
    Graph: isRun && (() => runGraph(job)),
    Nodes: isRun && (() => runNodes(job)),
    Hosts: (job.job_type !== undefined || job.job_slice_count > 0) && (() => hostResults(job)),
    Timeline: () => timeline(job),
    Details: () => details(job),
  });
}
