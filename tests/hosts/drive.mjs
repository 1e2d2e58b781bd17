// Runs one agent host against the mock model: `node drive.mjs HOST < PLAN`, where the plan is
// {prompt, steps, flags}, or {run, steps} to have `git workit run` start it with the flags in `run`.
// It prints the requests that the model got, as a JSON list.
// Start it with an empty environment, a scratch HOME, and a network namespace of its own.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { serve } from "./model.mjs";

const KEY = "made-up-key";
const TIME_LIMIT_MS = 180_000;

function writeAtHome(name, content) {
  const path = join(process.env.HOME, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
}

// Each says yes to what a user is asked once: to trust the folder, its hooks and its servers.
const hosts = {
  claude(url, prompt) {
    writeAtHome(".claude.json", { projects: { [process.cwd()]: { hasTrustDialogAccepted: true } } });
    return {
      words: ["-p", prompt],
      env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", ENABLE_TOOL_SEARCH: "false" },
    };
  },
  codex(url, prompt) {
    writeAtHome(
      ".codex/config.toml",
      `model = "mock"\nmodel_provider = "mock"\n[projects."${process.cwd()}"]\ntrust_level = "trusted"\n` +
        `[model_providers.mock]\nname = "mock"\nbase_url = "${url}"\nwire_api = "responses"\nenv_key = "MOCK_KEY"\n`,
    );
    return { words: ["exec", "--dangerously-bypass-hook-trust", "-s", "workspace-write", prompt], env: { MOCK_KEY: KEY } };
  },
  gemini(url, prompt) {
    writeAtHome(".gemini/settings.json", {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
    });
    return {
      words: ["--yolo", "-m", "gemini-2.5-pro", "-p", prompt],
      env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY, GEMINI_CLI_TRUST_WORKSPACE: "true" },
    };
  },
  copilot(url, prompt) {
    writeAtHome(".copilot/config.json", { trustedFolders: [process.cwd()] });
    return {
      words: ["--allow-all-tools", "--allow-all-paths", "-p", prompt],
      env: { COPILOT_PROVIDER_BASE_URL: url, COPILOT_PROVIDER_API_KEY: KEY, COPILOT_MODEL: "mock", COPILOT_OFFLINE: "true" },
    };
  },
  opencode(url, prompt) {
    const provider = { npm: "@ai-sdk/openai-compatible", options: { baseURL: url, apiKey: KEY }, models: { mock: { cost: { input: 3, output: 15 } } } };
    writeAtHome(".config/opencode/opencode.json", { model: "mock/mock", provider: { mock: provider } });
    return { words: ["run", prompt], env: { OPENCODE_DISABLE_MODELS_FETCH: "1", npm_config_offline: "true" } };
  },
};

execFileSync("ip", ["link", "set", "lo", "up"]);
if (Object.keys(networkInterfaces()).join() !== "lo") throw new Error("this is no network namespace of its own");

const host = process.argv[2];
const { prompt, run, steps, flags = [] } = JSON.parse(readFileSync(0));
const requests = [];
const server = await serve(steps, (request) => requests.push(request));
const { words, env } = hosts[host](`http://127.0.0.1:${server.address().port}`, prompt);
const temporary = join(process.env.HOME, "tmp");
mkdirSync(temporary, { recursive: true });
const [program, ...rest] = run ? ["git-workit", "run", "--agent", host, ...run] : [host, ...words, ...flags];
const child = spawn(program, rest, {
  env: { ...process.env, ...env, TMPDIR: temporary, PWD: process.cwd() },
  stdio: ["ignore", 2, 2],
  timeout: TIME_LIMIT_MS,
  killSignal: "SIGKILL",
});
child.on("exit", (_, signal) => process.stdout.write(JSON.stringify(requests), () => process.exit(signal ? 1 : 0)));
