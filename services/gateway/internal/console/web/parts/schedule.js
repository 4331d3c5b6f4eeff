import { h } from "../core/dom.js";
import { count, words } from "../core/format.js";
import { may } from "../core/roles.js";
import { jobLink } from "../core/route.js";
import { ask } from "./dialog.js";
import { answer, field } from "./fields.js";
import { when } from "./layout.js";
import { badge, jobLooks, look, lookUp } from "./status.js";

/** @import * as api from "../api.js" */

/** @param {api.ScheduleState} schedule */
export const isOn = ({ enabled, disablement }) => enabled && !disablement;

/** @param {api.ScheduleState} schedule */
export function scheduleBadge(schedule) {
  if (!isOn(schedule)) return badge(look("Disabled", "pause", "quiet"));
  return badge(schedule.next_runs.length > 0 ? look("Enabled", "check", "good") : look("Finished", "stop", "quiet"));
}

/** Its rule, or why it does not follow it. @param {api.ScheduleState} schedule */
export function scheduleNote({ enabled, disablement, cron, rrule, timezone }) {
  if (disablement) return `Disabled by ${disablement.by}${disablement.reason && `: ${disablement.reason}`}`;
  return enabled ? `${cron || rrule.replace(/DTSTART\S+\s*/, "")} (${timezone})` : "Disabled in its manifest";
}

/** @param {api.Occurrence | undefined} occurrence */
export function outcomeOf(occurrence) {
  if (!occurrence) return h("span.hint", {}, "None yet");
  const { outcome = "launched", job_id, job_status, explanation, last_time, time } = occurrence;
  const times = occurrence.count > 1 ? ` ×${count(occurrence.count)}` : "";
  const status =
    outcome === "launched" && job_status
      ? lookUp(jobLooks, job_status)
      : look(words(outcome) + times, "skip", outcome === "missed" || outcome === "refused" ? "bad" : "quiet");
  return h(
    "span.line",
    { title: explanation },
    job_id ? h("a", { href: jobLink(job_id) }, badge(status)) : badge(status),
    h("span.hint", {}, when(last_time ?? time)),
  );
}

/** @param {api.ScheduleState} schedule */
export function scheduleAction({ name, organization, enabled, disablement }) {
  if (!may("execute", organization) || (!enabled && !disablement)) return undefined;
  const verb = disablement ? "Enable" : "Disable";
  const onclick = () =>
    ask({
      title: `${verb} ${name}?`,
      body: disablement
        ? h("p", {}, "It launches again from its next run on.")
        : [
            h("p", {}, "It launches nothing until it is enabled, whatever is applied."),
            field("Reason", h("input", { name: "reason", maxlength: 2000, autocomplete: "off" })),
          ],
      confirm: verb,
      async act(answers, post) {
        await post(
          `schedules/${encodeURIComponent(name)}:${verb.toLowerCase()}`,
          disablement ? { organization } : { organization, reason: answer(answers, "reason") },
        );
        return `${name} is ${verb.toLowerCase()}d.`;
      },
    });
  return h("button", { type: "button", "aria-label": `${verb} ${name}`, onclick }, verb);
}
