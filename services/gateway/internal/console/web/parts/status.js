// A status is always told by a shape and a word, and only then by colour.

import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { icon } from "./icons.js";

/**
 * @import * as api from "../api.js"
 * @import { IconName } from "./icons.js"
 * @typedef {"good" | "bad" | "warn" | "busy" | "quiet"} Tone
 * @typedef {{label: string, shape: IconName, tone: Tone}} Look
 */

/** @param {string} label @param {IconName} shape @param {Tone} tone @returns {Look} */
export const look = (label, shape, tone) => ({ label, shape, tone });

/** @type {Record<api.JobStatus, Look>} */
export const jobLooks = {
  pending: look("Pending", "clock", "warn"),
  waiting: look("Starting", "play", "busy"),
  running: look("Running", "spinner", "busy"),
  successful: look("Successful", "check", "good"),
  failed: look("Failed", "cross", "bad"),
  error: look("Error", "warning", "bad"),
  canceled: look("Canceled", "stop", "quiet"),
};

/** @type {Record<api.NodeState, Look>} */
export const nodeLooks = {
  ready: look("Ready", "check", "good"),
  unreachable: look("Unreachable", "warning", "bad"),
  draining: look("Draining", "clock", "warn"),
  drained: look("Drained", "pause", "quiet"),
  closed: look("Closed", "stop", "warn"),
};

/** @type {Record<api.JobKind, string>} */
export const kindNames = {
  job: "Job",
  workflow_job: "Workflow",
  workflow_approval: "Approval",
  project_update: "Project update",
  inventory_update: "Inventory update",
  ad_hoc_command: "Ad hoc command",
};

/** @type {Record<api.WaitReason, string>} */
const reasonNames = {
  starting: "About to start",
  paused: "The queue is paused",
  update: "An update",
  blocked: "Another job",
  lock: "A lock",
  hosts: "Locked hosts",
  group_limit: "A group's limit",
  capacity: "Room on a node",
  no_node: "No node would take it",
  never_fits: "Too large for its groups",
  retry_delay: "Its next attempt",
  approval: "A decision",
  node_limit: "A node's limit",
  unavailable: "Placement is away",
  unschedulable: "No node for its pod",
  quota: "A namespace's quota",
  pod: "Its pod",
};

/** @param {api.WaitReason | undefined} reason */
export const reasonName = (reason = "starting") => reasonNames[reason] ?? words(reason);

/** A newer server may have more. @template {string} T @param {Record<T, Look>} looks @param {T | undefined} word */
export function lookUp(looks, word) {
  return (word && looks[word]) || look(words(word ?? "unknown"), "ring", "quiet");
}

/** @param {Partial<Pick<api.Job, "status" | "kind" | "approval" | "cancel_requested">>} job */
export function jobLook({ status, kind, approval, cancel_requested }) {
  if (cancel_requested && (status === "running" || status === "waiting")) return look("Canceling", "spinner", "quiet");
  if (kind !== "workflow_approval") return lookUp(jobLooks, status);
  if (status === "pending") return look("Needs approval", "person", "warn");
  if (status === "successful") return look("Approved", "check", "good");
  if (status === "failed" && approval?.timed_out) return look("Timed out", "cross", "bad");
  if (status === "failed") return look(approval?.decided_by ? "Denied" : "Not approved", "cross", "bad");
  return lookUp(jobLooks, status);
}

/** @param {api.WorkflowNode} node */
export function stepLook(node) {
  if (node.kept) return look("Kept", "check", "good");
  if (node.do_not_run) return look("Skipped", "skip", "quiet");
  return node.status ? jobLook(node) : look("Not reached", "ring", "quiet");
}

/** @param {Look} status */
export function badge({ label, shape, tone }) {
  return h("span.status", { class: tone }, icon(shape), h("span", {}, label));
}
