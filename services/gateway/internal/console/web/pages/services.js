import { h } from "../core/dom.js";
import * as queries from "../core/queries.js";
import { note, table, when } from "../parts/layout.js";
import { loaded } from "../parts/states.js";
import { badge, look } from "../parts/status.js";
import { fleetHeading } from "./fleet.js";

/** @import * as api from "../api.js" */

/** @param {api.Replica} replica */
function replicaLook({ stopping, set_aside_reason, catching_up }) {
  if (stopping) return look("Stopping", "stop", "quiet");
  if (set_aside_reason) return look("Set aside", "warning", "bad");
  return catching_up ? look("Catching up", "clock", "warn") : look("Serving", "check", "good");
}

/** @param {api.Replica} replica */
function serviceCell({ service, leader, canary, set_aside_reason }) {
  return [
    h("div.line", {}, h("span.name", {}, service)),
    note([leader && "Leader", canary && "Canary", set_aside_reason].filter(Boolean).join(" · ")),
  ];
}

/** @param {api.Replica} replica */
function shareCell({ service, share }) {
  if (service === "gateway") return h("span.hint", { title: "A load balancer decides that." }, "Balanced");
  const percent = `${Math.round(share * 100)}%`;
  return h("span.meter", {}, h("span.track", { "aria-hidden": "true" }, h("span", { style: { width: percent } })), h("span", {}, percent));
}

export function servicesPage() {
  const list = loaded(queries.replicas(), ({ replicas }) =>
    table(
      [
        { title: "State", kind: "state", cell: (replica) => badge(replicaLook(replica)) },
        { title: "Service", kind: "wide", cell: serviceCell },
        { title: "Replica", kind: "minor soft", cell: ({ name }) => h("code", {}, name) },
        { title: "Host", kind: "minor soft", cell: ({ host }) => note(host) },
        { title: "Version", kind: "soft", cell: ({ version }) => note(version) },
        { title: "Weight", kind: "number minor", cell: ({ weight }) => weight },
        { title: "Share", cell: shareCell },
        { title: "Started", kind: "number minor", cell: ({ started }) => when(started) },
      ],
      replicas,
      ({ service, name }) => `${service} ${name}`,
    ),
  );
  return { title: "Services", body: [fleetHeading("Services"), h("section.card", {}, list)] };
}
