// A mock model. It plays back a list of steps in each vendor's streaming protocol.
// A step is {shell}, {tool, input} for a tool whose name ends so, {text}, or {error}.

import { createServer } from "node:http";

// Each request reads 1000 tokens and writes 200.
const usage = { input_tokens: 1000, output_tokens: 200, total_tokens: 1200 };
const usageMetadata = { promptTokenCount: 1000, candidatesTokenCount: 200, totalTokenCount: 1200 };
const chatUsage = { prompt_tokens: 1000, completion_tokens: 200, total_tokens: 1200 };
const named = (type, data) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
const plain = (data) => `data: ${JSON.stringify(data)}\n\n`;

const protocols = {
  "/messages": {
    tools: (request) => request.tools ?? [],
    reply: ({ text, call, model }, id) => [
      named("message_start", { message: { id, type: "message", role: "assistant", model, content: [], usage } }),
      named("content_block_start", {
        index: 0,
        content_block: call ? { type: "tool_use", id, name: call.name, input: {} } : { type: "text", text: "" },
      }),
      named("content_block_delta", {
        index: 0,
        delta: call ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) } : { type: "text_delta", text },
      }),
      named("content_block_stop", { index: 0 }),
      named("message_delta", { delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage }),
      named("message_stop", {}),
    ],
  },
  "/responses": {
    tools: (request) =>
      (request.tools ?? []).flatMap((tool) => tool.tools?.map((inner) => ({ ...inner, namespace: tool.name })) ?? tool),
    reply: ({ text, call }, id) => [
      named("response.created", { response: { id } }),
      named("response.output_item.done", {
        item: call
          ? { type: "function_call", call_id: id, name: call.name, namespace: call.namespace, arguments: JSON.stringify(call.input) }
          : { type: "message", id, role: "assistant", content: [{ type: "output_text", text }] },
      }),
      named("response.completed", { response: { id, usage } }),
    ],
  },
  ":streamGenerateContent": {
    tools: (request) => (request.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []),
    reply: ({ text, call }) => {
      const part = call ? { functionCall: { name: call.name, args: call.input } } : { text };
      return [plain({ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata })];
    },
  },
  "/chat/completions": {
    tools: (request) => (request.tools ?? []).map((tool) => tool.function ?? tool),
    reply: ({ text, call }, id) => {
      const chunk = (delta, finish_reason) =>
        plain({ id, object: "chat.completion.chunk", model: "mock", choices: [{ index: 0, delta, finish_reason }] });
      const calls = call && [{ index: 0, id, type: "function", function: { name: call.name, arguments: JSON.stringify(call.input) } }];
      return [
        chunk({ role: "assistant", content: text, tool_calls: calls }, null),
        chunk({}, call ? "tool_calls" : "stop"),
        plain({ id, object: "chat.completion.chunk", model: "mock", choices: [], usage: chatUsage }),
        "data: [DONE]\n\n",
      ];
    },
  },
};

function callFor(step, tools) {
  if (step.shell) {
    const tool = tools.find(({ name }) => /^(bash|exec_command|run_shell_command)$/i.test(name));
    const input = tool.name === "exec_command" ? { cmd: step.shell } : { command: step.shell, description: "Work" };
    return { ...tool, input };
  }
  const tool = tools.find(({ name, namespace }) => new RegExp(`workit.*${step.tool}$|^${step.tool}$`).test(`${namespace ?? ""}${name}`));
  if (!tool) throw new Error(`the host offers no ${step.tool} among ${tools.map(({ name }) => name)}`);
  return { ...tool, input: step.input };
}

// Resolves to the server. `heard` gets each request that offers tools; the rest ask for titles and the like.
export function serve(steps, heard) {
  let played = 0;
  const server = createServer(async (incoming, outgoing) => {
    const chunks = [];
    for await (const chunk of incoming) chunks.push(chunk);
    const path = incoming.url.split("?")[0];
    const protocol = Object.entries(protocols).find(([ending]) => path.endsWith(ending))?.[1];
    if (!protocol || incoming.method !== "POST") return outgoing.writeHead(404).end("{}");

    const request = JSON.parse(Buffer.concat(chunks));
    const tools = protocol.tools(request);
    const step = tools.length ? (steps[played] ?? { text: "Nothing more." }) : { text: "A title" };
    if (tools.length) heard(request);
    if (step.error) {
      const error = { type: "invalid_request_error", code: 400, message: step.error };
      return outgoing.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ type: "error", error }));
    }
    if (tools.length) played += 1;
    const call = step.text === undefined ? callFor(step, tools) : undefined;
    outgoing.writeHead(200, { "content-type": "text/event-stream" });
    outgoing.end(protocol.reply({ text: step.text, call, model: request.model }, `id_${played}_${Date.now()}`).join(""));
  });
  return new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(server)));
}
