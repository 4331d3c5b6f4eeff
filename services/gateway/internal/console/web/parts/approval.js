import { h } from "../core/dom.js";
import { shortRevision } from "../core/format.js";
import { may } from "../core/roles.js";
import { jobLink } from "../core/route.js";
import { ask } from "./dialog.js";
import { answer, field } from "./fields.js";
import { icon } from "./icons.js";
import { jobName, organizationTag } from "./job-lists.js";
import { when } from "./layout.js";

/** @import * as api from "../api.js" */

/** @param {api.ProjectRevision[]} revisions */
export function revisionList(revisions) {
  return revisions.map(({ project, scm_branch, revision }) =>
    h(
      "span.revision",
      {},
      `${project}${scm_branch && ` (${scm_branch})`} `,
      h("code", { title: revision }, shortRevision(revision) || "being fetched"),
    ),
  );
}

/** An approval that is due, with all that it takes to decide. @param {api.Job} job */
export function approvalCard(job) {
  const { description, expires } = job.approval ?? {};
  const buttons = [
    h("button", { type: "button", onclick: () => decide(job, "deny") }, "Deny"),
    h("button.primary", { type: "button", onclick: () => decide(job, "approve") }, "Approve"),
  ];
  return h(
    "article.approval",
    { key: job.id },
    h("span.status.warn", {}, icon("person")),
    h(
      "div.about",
      {},
      h(
        "h3",
        {},
        h("a", { href: jobLink(job.workflow_job_id) }, jobName(job)),
        " ",
        h("span.id", {}, `#${job.workflow_job_id}`),
        " ",
        organizationTag(job.organization),
      ),
      description && h("p", {}, description),
      h(
        "div.summary",
        {},
        h("span", {}, "Asked ", when(job.created), ` for ${job.launched_by}`),
        expires && h("span", {}, "Expires ", when(expires)),
        revisionList(job.revisions),
        h("a", { href: jobLink(job.id, { tab: "details" }) }, "What it inherits"),
      ),
    ),
    h("div.actions", {}, may("approve", job.organization) ? buttons : h("span.hint", {}, "Deciding takes the role approve.")),
  );
}

/** @param {api.Job} job @param {"approve" | "deny"} verdict */
function decide(job, verdict) {
  const [verb, done] = verdict === "approve" ? ["Approve", "Approved"] : ["Deny", "Denied"];
  ask({
    title: `${verb} ${jobName(job)}?`,
    body: [
      h("p", {}, job.approval?.description || "The workflow goes on by this decision."),
      field("Comment", h("textarea", { name: "comment", rows: 2, maxlength: 2000 }), "Optional. It is kept with the decision."),
    ],
    confirm: verb,
    dangerous: verdict === "deny",
    async act(answers, post) {
      await post(`jobs/${job.id}:${verdict}`, { comment: answer(answers, "comment") });
      return `${done} ${jobName(job)}.`;
    },
  });
}
