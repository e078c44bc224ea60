// An editor on the protocol's own TypeScript client. It prints what it is sent, one JSON value a line.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [library, chela, ...server] = process.argv.slice(2);
const acp = await import(pathToFileURL(library));
const print = (value) => console.log(JSON.stringify(value));

async function edit(work) {
  const agent = spawn(chela, ["acp", "--system", "Speak like a pirate"], { stdio: ["pipe", "pipe", "inherit"] });
  const { agent: connection } = acp
    .client({ name: "editor" })
    .onNotification("session/update", async ({ params: { sessionId, update } }) => {
      print(update);
      if (update.sessionUpdate === "tool_call" && update.title.includes("sleep")) await connection.notify("session/cancel", { sessionId });
    })
    .onRequest("session/request_permission", ({ params: { toolCall, options } }) => {
      print({ asked: toolCall });
      const kind = toolCall.title.includes("refused") ? "reject_once" : "allow_once";
      return { outcome: { outcome: "selected", optionId: options.find((o) => o.kind === kind).optionId } };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)));
  print(await connection.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: { auth: { terminal: true } } }));
  const result = await work(connection);
  agent.stdin.end();
  print({ exit: await new Promise((resolve) => agent.on("exit", resolve)) });
  return result;
}

const place = { cwd: process.cwd(), mcpServers: [{ name: "s", command: server[0], args: server.slice(1), env: [] }] };
const sessionId = await edit(async (connection) => {
  const { sessionId } = await connection.request("session/new", place);
  const say = async (...prompt) => print(await connection.request("session/prompt", { sessionId, prompt }).catch((error) => ({ failed: error.message })));
  await connection.request("session/set_mode", { sessionId, modeId: "ask" });
  await say({ type: "text", text: "Mend" }, { type: "resource", resource: { uri: "file:///draft.txt", text: "unsaved words" } });
  await connection.request("session/set_config_option", { sessionId, configId: "model", value: "another" });
  for (const text of ["Wait", "Fail", "/config"]) await say({ type: "text", text });
  return sessionId;
});
print("reloading");
await edit(async (connection) => {
  print(await connection.request("session/list", { cwd: place.cwd }));
  print(await connection.request("session/load", { sessionId, ...place }));
});
