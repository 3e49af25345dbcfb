// The JavaScript template's logic, against a fake host that keeps jco's conventions.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { SourceTextModule, SyntheticModule } from "node:vm";

const SOURCE = readFileSync(new URL("../../plugins/templates/javascript/agent/agent.js", import.meta.url), "utf8");
const TASK = { prompt: "Reproduce it.", capsule: "capsule", questions: ["Accuracy?", "fig −é🙂?"] };

function fail(tag, val) {
  throw Object.assign(new Error(val), { payload: { tag, val } });
}

function calls(...pairs) {
  const toolCalls = pairs.map(([name, json], index) => ({ id: `call-${index}`, name, arguments: json }));
  return { text: "", toolCalls, id: undefined, details: "{}" };
}

async function run(chat) {
  const seen = { logs: [], report: undefined };
  const host = {
    task: { log: (message) => seen.logs.push(message) },
    shell: { exec: (command) => ({ stdout: `ran ${command}\n`, stderr: "", exitCode: 0, omittedBytes: 0n }) },
    files: {
      entries: () => [{ name: "code" }, { name: "data" }],
      write: (path, bytes) => (seen[path.replace(".json", "")] = JSON.parse(Buffer.from(bytes))),
    },
    vision: {
      loadRegion: (path, _, { left }) => (path === "plot.png" ? `figure from ${left}` : fail("not-found", path)),
      ask: (question, figures) => `${question} ${figures}`,
    },
    model: { chat },
  };
  const agent = new SourceTextModule(SOURCE);
  await agent.link((name) => {
    const functions = host[name.match(/^proctor:eval\/(\w+)@1\.1\.0$/)[1]];
    return new SyntheticModule(Object.keys(functions), function () {
      for (const entry of Object.entries(functions)) this.setExport(...entry);
    });
  });
  await agent.evaluate();
  agent.namespace.run(TASK);
  return seen;
}

test("it runs the model's calls, reports its mistakes, and submits", async () => {
  const replies = [
    calls(["bash", '{"command": "ls"}'], ["look", '{"path": "plot.png", "question": "What?", "region": [0.5, 0, 1, 1]}']),
    calls(["look", '{"path": "x"}'], ["bash", "{"], ["toString", "{}"], ["submit", '{"answers": []}']),
    { ...calls(), details: '{"stop": "malformed-tool-call"}' },
    calls(["submit", '{"answers": [0.9, "é"]}']),
  ];
  let results;
  const { report } = await run(({ messages }) => {
    results = messages.filter(({ tag }) => tag === "tool").map(({ val }) => val);
    return replies.shift();
  });
  assert.deepEqual(report, { "Accuracy?": 0.9, "fig −é🙂?": "é" });
  const contents = results.map(({ content }) => content);
  assert.deepEqual(contents.slice(0, 3), ["ran ls\n[exit code 0]", "What? figure from 0.5", "not-found: x"]);
  assert.deepEqual(results.map(({ isError }) => isError), [false, false, true, true, true, true]);
});

test("without a model it still reports", async () => {
  const { logs, report } = await run(() => fail("denied", "pass --model"));
  assert.deepEqual(logs, ["capsule holds: code, data", "Without a model I cannot answer: denied: pass --model"]);
  assert.deepEqual(Object.values(report), ["unknown", "unknown"]);
});

test("any other error is thrown as a string", async () => {
  await assert.rejects(run(() => fail("context-full", "too long")), (error) => error === "context-full: too long");
});
