import { Failure } from "neo";

// For Mattermost, Rocket.Chat and the like, change this and the host in neuro.toml.
const SERVICES = "https://hooks.slack.com/services";
/** Slack cuts a longer text off. */
const PARTS = /[^]{1,7000}/gu;

/**
 * Slack reads these as markup, with which a text could call a whole channel or hide a link.
 * @param {string} text
 */
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** @param {{hook: string, text: string}} params */
export async function run({ hook, text }) {
  const parts = text.match(PARTS) ?? [];
  for (const part of parts) {
    const response = await fetch(`${SERVICES}/${hook}/${process.env.SLACK_WEBHOOK}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      // A preview would have Slack fetch an address that a model wrote.
      body: JSON.stringify({ text: escaped(part), unfurl_links: false, unfurl_media: false }),
    });
    if (!response.ok) throw new Failure(`Slack answered ${response.status}: ${(await response.text()).slice(0, 200)}`);
  }
  return { messages: parts.length };
}
