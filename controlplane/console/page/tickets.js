import * as api from "./api.js";
import { button, card, confirm, form, html, labelled } from "./dom.js";
import { count, moment, name } from "./format.js";

const LIFETIMES = { "1 hour": 1, "1 day": 24, "1 week": 168, "30 days": 720, "1 year": 8760 };

/** @type {import("./main.js").Opener} */
export const tickets = ({ tell }) => ({
  children: [
    html("div", { class: "columns" }, card("Issue a ticket", ...issuing(tell)), card("Revoke", revoking(tell))),
  ],
  load: async () => () => {},
});

/** @param {(news: string) => void} tell */
function issuing(tell) {
  const [network, player] = ["network", "player"].map((name) =>
    html("input", { name, required: "", autocapitalize: "off" }),
  );
  const subject = html("input", { placeholder: "the player's name" });
  const lifetime = html(
    "select",
    {},
    ...Object.entries(LIFETIMES).map(([text, hours]) => html("option", { value: `${hours * 3600}s` }, text)),
  );
  lifetime.selectedIndex = 1;
  const expose = html("input", { type: "checkbox" });
  const result = html("div", { class: "result" });

  const issue = async () => {
    result.replaceChildren();
    const request = {
      network: network.value,
      player: player.value,
      subject: subject.value,
      lifetime: lifetime.value,
      expose: expose.checked,
    };
    const { id, ticket, invite, config, expiresAt } = await api.issue(request);
    result.append(
      html(
        "p",
        {},
        "For ",
        html("b", {}, name(request.player)),
        ` alone, until ${moment(expiresAt)}.`,
        html("small", {}, `Id ${id}`),
      ),
    );
    if (invite) {
      const file = html(
        "a",
        { download: "Config.yml", href: URL.createObjectURL(new Blob([config], { type: "application/yaml" })) },
        "Download",
      );
      result.append(
        copyable("Command line", `lanyard play ${invite} -- game.exe`, tell),
        copyable("Config.yml", config, tell, file),
      );
    } else {
      result.append(
        copyable("Ticket", ticket, tell),
        html("p", {}, "Start the control plane with --public-address to get invites."),
      );
    }
    result.querySelector("textarea")?.focus();
  };
  const fields = [
    labelled("Network", network),
    labelled("Player", player),
    labelled("Subject, such as an account's id", subject),
    labelled("Lasts", lifetime),
    labelled("May open public ports", expose),
  ];
  return [form("Issue", issue, ...fields), result];
}

/**
 * @param {string} title
 * @param {string} text
 * @param {(news: string) => void} tell
 * @param {HTMLElement[]} more
 */
function copyable(title, text, tell, ...more) {
  const area = html("textarea", { readonly: "", rows: 4, spellcheck: "false" }, text);
  const copy = async () => {
    area.select();
    try {
      await navigator.clipboard.writeText(text);
      tell("Copied.");
    } catch {
      tell("Selected. This page is not allowed to copy it for you."); // as over plain HTTP
    }
  };
  return html(
    "div",
    {},
    labelled(title, area),
    html("span", { class: "actions" }, button("Copy", copy, { "aria-label": `Copy ${title}` }), ...more),
  );
}

/** @param {(news: string) => void} tell */
function revoking(tell) {
  const kind = html(
    "select",
    {},
    html("option", { value: "subject" }, "All tickets of a subject"),
    html("option", { value: "id" }, "One ticket, by its id"),
  );
  const which = html("input", { name: "revoked", required: "", autocapitalize: "off" });
  const revoke = async () => {
    const { disconnected } = await api.revoke(
      kind.value === "id" ? { id: which.value.trim() } : { subject: which.value },
    );
    tell(`Revoked, and disconnected ${count(disconnected, "member")}.`);
  };
  const ask = async () => {
    await confirm(
      "Revoke",
      ["Revoke ", html("b", {}, name(which.value)), "? Whoever is playing on that is dropped."],
      revoke,
    );
  };
  return form("Revoke", ask, labelled("What", kind), labelled("Subject or id", which));
}
