// Written by `git workit setup`, which replaces or removes this file.
// It passes OpenCode's events to `git workit hook`, and does nothing where that is not installed.

import { spawnSync } from "node:child_process";

export const GitWorkit = async ({ client, directory }) => {
  const sessions = new Map();
  const parents = new Map();
  // A subagent works for the session that started it.
  const root = (id) => (parents.has(id) ? root(parents.get(id)) : id);

  // It waits for the hook, since OpenCode exits without waiting for a plugin.
  const hook = (event, session_id, input = {}) =>
    spawnSync("git", ["workit", "hook", event], {
      input: JSON.stringify({ session_id, cwd: directory, ...input }),
      env: { ...process.env, WORKIT_HOST: "opencode", WORKIT_HOST_PID: String(process.pid) },
      encoding: "utf8",
    }).stdout ?? "";

  const stop = (id, session) => {
    const reply = hook("stop", id, { last_assistant_message: session.answer });
    if (!reply) return;
    const parts = [{ type: "text", text: JSON.parse(reply).reason }];
    client.session.promptAsync({ path: { id }, body: { parts } });
  };

  return {
    "chat.message": async ({ sessionID: id }, { parts }) => {
      if (parents.has(id)) return;
      const briefing = sessions.get(id)?.briefing ?? hook("session-start", id);
      const prompt = parts.find((part) => part.type === "text" && !part.synthetic)?.text;
      sessions.set(id, { briefing, news: hook("prompt", id, { prompt }), isBusy: true });
    },
    "experimental.chat.system.transform": async ({ sessionID: id }, { system }) => {
      const session = sessions.get(id);
      system.push(...[session?.briefing, session?.news].filter(Boolean));
    },
    "experimental.text.complete": async ({ sessionID: id }, { text }) => {
      if (sessions.has(id)) sessions.get(id).answer = text;
    },
    "shell.env": async ({ sessionID: id }, { env }) => {
      if (id) Object.assign(env, { WORKIT_HOST: "opencode", WORKIT_SESSION_ID: root(id) });
    },
    "tool.execute.after": async ({ sessionID: id }) => void hook("tool", root(id)),
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID);
      }
      const id = properties?.sessionID;
      if (type === "permission.asked") hook("permission", root(id));
      if (type === "permission.replied") hook("tool", root(id));
      const session = sessions.get(id);
      if (!session?.isBusy || !["session.idle", "session.error"].includes(type)) return;
      session.isBusy = false;
      if (type === "session.idle") stop(id, session);
      else hook("failure", id, { error: properties.error?.data?.message });
    },
    dispose: async () => sessions.forEach((_, id) => hook("session-end", id)),
  };
};
