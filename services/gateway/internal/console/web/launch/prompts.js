// What a template asks for at launch. Each field shows the template's own value, and is sent only if that is changed.

import { h } from "../core/dom.js";
import { definitions } from "../core/queries.js";
import { answer, field, group, option, select } from "../parts/fields.js";

/**
 * @import * as api from "../api.js"
 * @import { Input } from "./form.js"
 * @typedef {keyof api.LaunchJobRequest} Name
 */

/** @param {FormData} answers @param {Name} name @param {string} own */
const changed = (answers, name, own) => (answer(answers, name) === own ? undefined : answer(answers, name));

/** @param {Name} name @param {string} label @param {string | undefined} own @param {string} hint @returns {Input} */
function text(name, label, own, hint) {
  const value = (own ?? "").replace(/[\r\n]+/g, ",");
  return {
    name,
    view: field(label, h("input", { name, value, autocomplete: "off", spellcheck: "false" }), hint),
    read: (answers) => changed(answers, name, value),
  };
}

/** @param {Name} name @param {string} label @param {number | undefined} own @param {string} hint @returns {Input} */
function number(name, label, own, hint) {
  const value = String(own ?? 0);
  const control = h("input", { name, type: "number", required: true, value, min: name !== "priority" && 0 });
  return {
    name,
    view: field(label, control, hint),
    read: (answers) => (changed(answers, name, value) ? Number(answer(answers, name)) : undefined),
  };
}

/** @param {Name} name @param {string} label @param {string} own @param {[string, string][]} choices @returns {Input} */
function choice(name, label, own, choices) {
  return { name, view: field(label, select({ name, value: own }, choices)), read: (answers) => changed(answers, name, own) };
}

/** @param {Name} name @param {string} label @param {string} hint @returns {Input} */
function lines(name, label, hint) {
  /** @param {FormData} answers */
  const read = (answers) => {
    const given = answer(answers, name)
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    return given.length > 0 ? given : undefined;
  };
  return { name, view: field(label, h("textarea", { name, rows: 2, spellcheck: "false" }), `One on each line. ${hint}`), read };
}

/** @param {api.DefinitionKind} kind @param {string} organization */
const namesOf = (kind, organization) => (definitions(kind, organization).value ?? []).map(({ name }) => name);

/** @param {string} own @param {string} organization */
function inventory(own, organization) {
  const names = [...new Set([own, ...namesOf("inventory", organization)])];
  return choice(
    "inventory",
    "Inventory",
    own,
    names.map((name) => [name, name || "None"]),
  );
}

/** @param {string[]} own @param {string} organization @returns {Input} */
function credentials(own, organization) {
  const name = "credentials";
  const boxes = namesOf("credential", organization)
    .filter((value) => !own.includes(value))
    .map((value) => option({ name, value }, value));
  const hint = own.length > 0 ? `It has ${own.join(", ")}. One of the same type takes its place.` : "";
  const view = group("Credentials", boxes.length > 0 ? boxes : h("span.hint", {}, "You may use no other."), hint);
  return { name, view, read: (answers) => (answers.has(name) ? answers.getAll(name).map(String) : undefined) };
}

/** @param {boolean} own @returns {Input} */
function diffMode(own) {
  const name = "diff_mode";
  return {
    name,
    view: option({ name, checked: own }, "Show the changes made to files"),
    read: (answers) => (answers.has(name) === own ? undefined : !own),
  };
}

/** The template's own are not offered for editing: they may hold Jinja, and those of a launch are never evaluated. @returns {Input} */
function variables() {
  const name = "extra_vars";
  const control = h("textarea.mono", { name, rows: 4, spellcheck: "false", placeholder: "name: value" });
  return {
    name,
    view: field("Variables", control, "YAML or JSON. They go over the template's own."),
    read: (answers) => changed(answers, name, ""),
  };
}

/** @param {Partial<api.JobTemplate>} template A workflow has some of the same fields. @param {string} organization */
export function promptsOf(template, organization) {
  /** @type {[string, string][]} */
  const modes = [
    ["run", "Run"],
    ["check", "Check: only report what would change"],
  ];
  /** @type {[string, string][]} */
  const levels = [0, 1, 2, 3, 4, 5].map((level) => [String(level), level ? `-${"v".repeat(level)}` : "Normal"]);
  return [
    template.ask_inventory_on_launch && inventory(template.inventory ?? "", organization),
    template.ask_limit_on_launch && text("limit", "Limit", template.limit, "A host pattern, such as web:!web3."),
    template.ask_scm_branch_on_launch &&
      text("scm_branch", "Branch", template.scm_branch, "A branch, tag or commit. Empty means the project's own."),
    template.ask_job_type_on_launch && choice("job_type", "Mode", template.job_type ?? "run", modes),
    template.ask_tags_on_launch && text("job_tags", "Tags", template.job_tags, "Only tasks with these run. Separate them by commas."),
    template.ask_skip_tags_on_launch && text("skip_tags", "Skipped tags", template.skip_tags, "Separate them by commas."),
    template.ask_diff_mode_on_launch && diffMode(template.diff_mode ?? false),
    template.ask_verbosity_on_launch && choice("verbosity", "Verbosity", String(template.verbosity), levels),
    template.ask_forks_on_launch && number("forks", "Forks", template.forks, "0 leaves it to Ansible."),
    template.ask_job_slice_count_on_launch &&
      number("job_slice_count", "Slices", template.job_slice_count, "Above 1, so many jobs share the hosts."),
    template.ask_timeout_on_launch && number("timeout", "Timeout", template.timeout, "In seconds. 0 means none."),
    template.ask_priority_on_launch && number("priority", "Priority", template.priority, "A higher one goes first."),
    template.ask_credential_on_launch && credentials(template.credentials ?? [], organization),
    template.ask_instance_groups_on_launch &&
      lines("instance_groups", "Instance groups", "They replace the template's, most wanted first."),
    template.ask_labels_on_launch && lines("labels", "Labels", "They add to the template's."),
    template.ask_variables_on_launch && variables(),
  ].filter((input) => typeof input === "object");
}
