import { h } from "../core/dom.js";
import { between, count, plural } from "../core/format.js";
import * as queries from "../core/queries.js";
import { seesFleet } from "../core/roles.js";
import { jobLink, linkTo } from "../core/route.js";
import { approvalCard } from "../parts/approval.js";
import { dayChart, dayLegend, dayTotal } from "../parts/day-chart.js";
import { icon } from "../parts/icons.js";
import { shortJobTable } from "../parts/job-lists.js";
import { card, gradually, heading, meter, note, table, when } from "../parts/layout.js";
import { callout, empty, loaded, prose } from "../parts/states.js";
import { reasonName } from "../parts/status.js";

/**
 * @import * as api from "../api.js"
 * @import { IconName } from "../parts/icons.js"
 * @import { Tone } from "../parts/status.js"
 */

const fewJobs = 6;

/** @param {string} label @param {string} href */
const more = (label, href) => h("a.aside", { href }, label);

export function overviewPage() {
  const counts = queries.jobCounts();
  const due = queries.approvalsDue().value?.jobs ?? [];
  const running = loaded(queries.jobs({ status: "running", page_size: fewJobs }), ({ jobs }) =>
    jobs.length > 0
      ? shortJobTable(jobs)
      : empty("Nothing is running", "Launch a template to start a job.", h("a.button", { href: linkTo(["templates"]) }, "Templates")),
  );
  const body = [
    heading({ title: "Overview" }),
    pauseNotice(),
    loaded(counts, tiles),
    due.length > 0 && card("Approvals due", due.slice(-2).reverse().map(approvalCard), more("All approvals", linkTo(["approvals"]))),
    counts.value && card("Jobs that ended in the last day", dayChart(counts.value.hours), dayLegend(counts.value.hours)),
    h(
      "div.columns",
      {},
      h(
        "div.column",
        {},
        card("Running", running, more("All running", linkTo(["jobs"], { status: "running" }))),
        card("Latest failures", failures(), more("All failed", linkTo(["jobs"], { status: "failed" }))),
      ),
      h(
        "div.column",
        {},
        card("Waiting for", loaded(counts, waits), more("All pending", linkTo(["jobs"], { status: "pending" }))),
        seesFleet() && card("Capacity by group", loaded(queries.nodes(), capacity), more("All nodes", linkTo(["fleet"]))),
      ),
    ),
  ];
  return { title: "Overview", body };
}

function pauseNotice() {
  const queue = queries.queue().value;
  return (
    queue?.paused &&
    callout(
      { shape: "pause", tone: "warn" },
      h("strong", {}, "The queue is paused. "),
      [`${queue.paused_by} paused it `, when(queue.paused_since), queue.reason ? `: ${queue.reason}. ` : ". "],
      prose("`outlast resume` lets jobs start again."),
    )
  );
}

/** @param {api.CountJobsResponse} counts */
function tiles({ running, waits, waits_unknown, hours }) {
  const [approvals, queued] = [
    waits.find(({ wait }) => wait?.reason === "approval"),
    waits.filter(({ wait }) => wait?.reason !== "approval"),
  ];
  const oldest = queued.map(({ since }) => since ?? "").sort((a, b) => Date.parse(a) - Date.parse(b))[0];
  const [failed, errors] = [dayTotal(hours, "failed"), dayTotal(hours, "error")];
  const ended = failed + errors + dayTotal(hours, "successful") + dayTotal(hours, "canceled");
  /** @param {string} label @param {IconName} shape @param {Tone} tone @param {number | undefined} amount @param {string} detail @param {string} href */
  const tile = (label, shape, tone, amount, detail, href) =>
    h(
      "a.card.tile",
      { href },
      h("span.status", { class: amount ? tone : "quiet" }, icon(shape), h("span", {}, label)),
      h("strong", {}, amount === undefined ? "?" : count(amount)),
      note(detail),
    );
  const known = (/** @type {number} */ amount) => (waits_unknown ? undefined : amount);
  const waiting = queued.reduce((sum, { jobs }) => sum + jobs, 0);
  return h(
    "div.tiles",
    {},
    tile("Running", "play", "busy", running, "jobs and workflows", linkTo(["jobs"], { status: "running" })),
    tile(
      "Waiting",
      "clock",
      "warn",
      known(waiting),
      oldest ? `the oldest for ${between(oldest)}` : "in the queue",
      linkTo(["jobs"], { status: "pending" }),
    ),
    tile(
      "Approvals due",
      "person",
      "warn",
      known(approvals?.jobs ?? 0),
      approvals?.since ? `the oldest for ${between(approvals.since)}` : "to decide",
      linkTo(["approvals"]),
    ),
    tile(
      "Failures",
      "cross",
      "bad",
      failed + errors,
      `of ${count(ended)} in the last day`,
      linkTo(["jobs"], { status: failed > 0 || errors === 0 ? "failed" : "error" }),
    ),
  );
}

/** @param {api.CountJobsResponse} counts */
function waits({ waits: all, waits_unknown }) {
  if (waits_unknown) return empty("Unknown for now", "No task-manager answers. If this lasts, run `outlast doctor`.");
  const queued = all.filter(({ wait }) => wait?.reason !== "approval");
  if (queued.length === 0) return empty("Nothing waits", "A job that cannot start yet is counted here, under its reason.");
  const example = (/** @type {api.WaitCount} */ { job_id, wait }) =>
    h("div.note", { title: wait?.message }, h("a", { href: jobLink(job_id) }, `#${job_id}`), ` ${wait?.message}`);
  const reasons = table(
    [
      { title: "Jobs", kind: "number", cell: ({ jobs }) => h("strong", {}, count(jobs)) },
      { title: "Reason", kind: "wide", cell: (row) => [h("span.name", {}, reasonName(row.wait?.reason)), example(row)] },
      { title: "Longest", kind: "number", cell: ({ since }) => since && between(since) },
    ],
    queued,
    ({ wait }) => wait?.reason ?? "",
  );
  return h("div.headless", {}, reasons);
}

function failures() {
  const errors = queries.jobs({ status: "error", page_size: fewJobs }).value?.jobs ?? [];
  return loaded(queries.jobs({ status: "failed", page_size: fewJobs }), ({ jobs }) => {
    const latest = [...jobs, ...errors].sort((a, b) => Date.parse(b.created ?? "") - Date.parse(a.created ?? "")).slice(0, fewJobs);
    return latest.length > 0 ? shortJobTable(latest) : empty("No job has failed", "One that does is listed here, with the reason.");
  });
}

/** @param {api.ListNodesResponse} fleet */
function capacity({ nodes }) {
  if (nodes.length === 0) return empty("No nodes", "Start one with `outlast agent`.");
  const members = Map.groupBy(
    nodes.flatMap((node) => node.groups.map((group) => ({ group, node }))),
    ({ group }) => group,
  );
  const groups = [...members].map(([name, found]) => {
    const ready = found.map(({ node }) => node).filter(({ state }) => state === "ready");
    const sum = (/** @type {"capacity" | "consumed_capacity"} */ field) => ready.reduce((total, node) => total + node[field], 0);
    return {
      name,
      size: found.length,
      ready: ready.length,
      used: sum("consumed_capacity"),
      capacity: sum("capacity"),
      hasPods: ready.some((node) => node.kubernetes),
    };
  });
  groups.sort((a, b) => a.name.localeCompare(b.name));
  return gradually("groups", groups, 8, (some) =>
    table(
      [
        {
          title: "Group",
          kind: "wide",
          cell: ({ name }) => h("div.line", {}, h("a.name", { href: linkTo(["fleet"], { group: name }), title: name }, name)),
        },
        { title: "Ready", kind: "number soft", cell: ({ ready, size }) => `${count(ready)} of ${plural(size, "node")}` },
        { title: "Units in use", cell: (group) => (group.hasPods ? `${count(group.used)}, as pods` : meter(group.used, group.capacity)) },
      ],
      some,
      ({ name }) => name,
    ),
  );
}
