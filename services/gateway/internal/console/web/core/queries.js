// All that the console reads from the API, with how often it asks.

import { call, query } from "./api.js";
import { live } from "./live.js";

/**
 * @import * as api from "../api.js"
 * @import { Live } from "./live.js"
 * @typedef {{kind: api.DefinitionKind, organization: string, name: string}} Ref
 */

const [often, usually, seldom] = [1000, 2500, 20_000];

/**
 * @template T
 * @param {string} path @param {Parameters<typeof live<T>>[2]} options
 * @returns {Live<T>}
 */
function get(path, options) {
  return live(path, async (signal) => JSON.parse(await call(path, { signal })), options);
}

/**
 * Also keeps the answer's text, in which variables have their exact numbers and order.
 * @template T
 * @param {string} path @param {Parameters<typeof live<T & {source: string}>>[2]} options
 * @returns {Live<T & {source: string}>}
 */
function getWithSource(path, options) {
  /** @param {AbortSignal} signal */
  const ask = async (signal) => {
    const source = await call(path, { signal });
    return { ...JSON.parse(source), source };
  };
  return live(path, ask, options);
}

/**
 * Returns a function that reads the pages of a list, until there are no more or it has `most` items.
 * @template {{next_page_token: string}} Page
 * @template Item
 * @param {string} path @param {Parameters<typeof query>[0]} filter @param {(page: Page) => Item[]} itemsOf
 * @returns {(signal: AbortSignal) => Promise<Item[]>}
 */
function collecting(path, filter, itemsOf, most = Infinity) {
  return async (signal) => {
    /** @type {Item[]} */
    const all = [];
    let page_token = "";
    do {
      const page_size = Math.min(most - all.length, 1000);
      /** @type {Page} */
      const page = JSON.parse(await call(path + query({ ...filter, page_size, page_token }), { signal }));
      all.push(...itemsOf(page));
      page_token = page.next_page_token;
    } while (page_token && all.length < most);
    return all;
  };
}

/** @param {{status?: api.JobStatus}} job */
export function hasEnded({ status }) {
  return status !== undefined && !["pending", "waiting", "running"].includes(status);
}

/** @returns {Live<api.Caller>} */
export const caller = () => get("me", { every: seldom });

/** @returns {Live<api.BeginLoginResponse>} */
export const waysToLogIn = () => get("login", { every: Infinity });

/** @returns {Live<api.Queue>} */
export const queue = () => get("queue", { every: usually });

/** @returns {Live<api.CountJobsResponse>} */
export const jobCounts = () => get("job_counts", { every: usually });

/**
 * @param {{status?: string, kind?: string, template?: string, organization?: string, label?: string, page_size?: number, page_token?: string}} filter
 * @param {number} [every]
 * @returns {Live<api.ListJobsResponse>}
 */
export const jobs = (filter, every = usually) => get(`jobs${query(filter)}`, { every });

export const approvalsDue = () => jobs({ status: "pending", kind: "workflow_approval", page_size: 100 });

/** @param {number} id @returns {Live<api.Job & {source: string}>} */
export const job = (id) => getWithSource(`jobs/${id}`, { every: (/** @type {api.Job} */ found) => (hasEnded(found) ? Infinity : often) });

/** @param {api.Job} ended @param {number} most */
export function failures(ended, most) {
  /** @param {api.ListEventsResponse} page */
  const itemsOf = (page) => page.events.map(({ host_name, task, start_line }) => ({ host_name, task, start_line }));
  const ask = collecting(`jobs/${ended.id}/events`, { failed: true }, itemsOf, most);
  return live(`${most} failures of ${ended.id}`, ask, { every: Infinity });
}

/**
 * @param {api.Job} ended @param {{unfinished: boolean, page_token: string}} filter
 * @returns {Live<api.ListHostResultsResponse>}
 */
export const hosts = (ended, filter) => get(`jobs/${ended.id}/hosts${query({ ...filter, page_size: 200 })}`, { every: Infinity });

/** @param {api.DefinitionKind} kind @param {string} [organization] */
export function definitions(kind, organization) {
  const ask = collecting("definitions", { kind, organization }, (/** @type {api.ListDefinitionsResponse} */ page) => page.definitions);
  return live(`all ${kind} of ${organization}`, ask, { every: seldom });
}

/** @param {Ref} ref */
export const definitionPath = ({ kind, name, organization }, part = "") =>
  `definitions/${kind}/${encodeURIComponent(name)}${part}${query({ organization })}`;

/** @param {Ref} ref @returns {Live<api.Definition>} */
export const definition = (ref) => get(definitionPath(ref), { every: seldom });

/** @param {Ref} ref @returns {Live<api.GetManifestResponse>} */
export const manifest = (ref) => get(definitionPath(ref, "/manifest"), { every: seldom });

/** @param {string} [organization] @returns {Live<api.ListSchedulesResponse>} */
export const schedules = (organization) => get(`schedules${query({ organization })}`, { every: 2 * usually, optional: true });

/** @param {api.ScheduleState} listed @returns {Live<api.ScheduleState>} */
export const schedule = ({ name, organization }) =>
  get(`schedules/${encodeURIComponent(name)}${query({ organization, count: 3 })}`, { every: 2 * usually, optional: true });

/** @returns {Live<api.ListNodesResponse>} */
export const nodes = () => get("nodes", { every: usually });

/** @param {string} name @returns {Live<api.Node & {source: string}>} */
export const node = (name) => getWithSource(`nodes/${encodeURIComponent(name)}`, { every: usually });

/** @returns {Live<api.ListReplicasResponse>} */
export const replicas = () => get("replicas", { every: usually });
