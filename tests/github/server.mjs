// A mock of GitHub for one bare repository, which `gh` reaches through a Unix socket.
//
//   node server.mjs NODE_MODULES REPOSITORY SOCKET
//
// GraphQL is run on GitHub's published schema, and each REST request and reply is checked against
// its OpenAPI description. Whatever departs from those is kept in `faults`. A test acts as a person
// on the web by posting to /web/ACTION.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { Refusal, repository } from "./repository.mjs";

const [modules, folder, socket] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { buildSchema, graphql } = require("graphql");
const read = (path) => readFileSync(`${modules}/@octokit/${path}`, "utf8");
const schema = buildSchema(read("graphql-schema/schema.graphql"), { assumeValid: true });
const openapi = JSON.parse(read("openapi/generated/api.github.com.json"));
const ajv = new (require("ajv"))({ strict: false, validateFormats: false, validateSchema: false });

const repo = repository(folder);
const [faults, requests, troubles] = [[], [], []];

const resolve = (it) => (it?.$ref ? it.$ref.split("/").slice(1).reduce((at, key) => at[key], openapi) : it);
const inline = (it) => {
  it = resolve(it);
  if (Array.isArray(it)) return it.map(inline);
  if (!it || typeof it !== "object") return it;
  return Object.fromEntries(Object.entries(it).map(([key, value]) => [key, inline(value)]));
};

function conform(what, described, value) {
  const shape = resolve(described)?.content?.["application/json"].schema;
  if (!shape) return faults.push(`${what} is not described`);
  const validate = (shape.validate ??= ajv.compile(inline(shape)));
  if (!validate(value)) faults.push(`${what}: ${ajv.errorsText(validate.errors)}`);
  const known = resolve(shape).properties;
  for (const key in known && value) if (!(key in known)) faults.push(`${what} has ${key}`);
}

function rest(method, path, body, login) {
  for (const [route, answer] of Object.entries(repo.rest)) {
    const [verb, template] = route.split(" ");
    const match = verb === method && path.match(`^${template.replace(/{\w+}/g, "([^/]+)")}$`);
    if (!match) continue;
    const operation = openapi.paths[template][method.toLowerCase()];
    if (body) conform(`${route}'s request`, operation.requestBody, body);
    let reply;
    try {
      reply = answer(decodeURIComponent(match[3]), body, login);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reply = [error.status, { message: error.message }];
    }
    conform(`${route}'s ${reply[0]}`, operation.responses[reply[0]], reply[1]);
    return reply;
  }
  throw new Error(`no route for ${method} ${path}`);
}

async function query({ query: source, variables: variableValues }, login) {
  const answer = await graphql({ schema, source, variableValues, rootValue: repo.graph, contextValue: login });
  const errors = answer.errors?.map(({ message, path, originalError }) => {
    if (!(originalError instanceof Refusal)) faults.push(`GraphQL: ${message}`);
    return { type: originalError?.status === 404 ? "NOT_FOUND" : "UNPROCESSABLE", path, message };
  });
  return [200, { data: answer.data, errors }];
}

const web = {
  ...repo.web,
  // The next `times` requests that have `word` get this reply. With `after`, they are carried out first.
  trouble: (trouble) => void troubles.splice(0, Infinity, trouble),
  requests: () => requests.splice(0),
  faults: () => faults,
};

async function answer({ method, url, headers }, text) {
  const [path, body] = [url.split("?")[0], text ? JSON.parse(text) : undefined];
  if (path.startsWith("/web/")) return [200, web[path.slice(5)](body) ?? null];
  requests.push(`${method} ${path} ${text.match(/\{ (\w+)\(input/)?.[1] ?? ""}`.trim());
  const login = headers.authorization?.match(/made-up-(\w+)/)?.[1];
  if (!login) return [401, { message: "Bad credentials" }];
  const carryOut = () => (path === "/graphql" ? query(body, login) : rest(method, path, body, login));
  const trouble = troubles.find((it) => requests.at(-1).includes(it.word ?? "") && it.times-- > 0);
  if (!trouble) return carryOut();
  if (trouble.after) await carryOut();
  return [trouble.status, trouble.body ?? {}, trouble.headers];
}

createServer(async (request, response) => {
  const text = Buffer.concat(await request.toArray()).toString();
  const [status, body, headers] = await answer(request, text).catch((error) => {
    faults.push(error.stack);
    return [500, {}];
  });
  response.writeHead(status, { "Content-Type": "application/json; charset=utf-8", ...headers });
  response.end(JSON.stringify(body));
}).listen(socket);
