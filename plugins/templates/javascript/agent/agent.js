// An agent for Proctor: a model that has a shell, a pair of eyes and a way to answer.
// wit/proctor.wit describes these imports. A call that fails throws, with `payload` as {tag, val}.
import { entries, write } from "proctor:eval/files@1.1.0";
import { chat } from "proctor:eval/model@1.1.0";
import { exec } from "proctor:eval/shell@1.1.0";
import { log } from "proctor:eval/task@1.1.0";
import { ask, loadRegion } from "proctor:eval/vision@1.1.0";

const SYSTEM = `You reproduce the results of a scientific paper from its code and data.
Read before you run. Never wait at a prompt. Finish by calling submit, and guess if you must.`;
const MAX_STEPS = 100;
const STRING = { type: "string" };

const TOOLS = {
  bash: {
    description: "Runs a command in the capsule's container.",
    properties: { command: STRING },
    run({ command }) {
      const { stdout, stderr, exitCode } = exec(String(command), 600);
      return `${stdout}${stderr}[${exitCode == null ? "killed at its time limit" : `exit code ${exitCode}`}]`;
    },
  },
  look: {
    description: "Answers a question about a region of a figure, or of the first page of a PDF.",
    properties: {
      path: STRING,
      question: STRING,
      region: { type: "array", items: { type: "number" }, description: "Left, top, right, bottom. All is [0, 0, 1, 1]." },
    },
    run({ path, question, region = [0, 0, 1, 1] }) {
      const [left, top, right, bottom] = [0, 1, 2, 3].map((edge) => Number(region[edge]));
      return ask(String(question), [loadRegion(String(path), undefined, { left, top, right, bottom })]);
    },
  },
  submit: {
    description: "Ends the task. Give a bare number, string or list for each question, in order.",
    properties: { answers: { type: "array", items: {} } },
    run({ answers }, { questions }) {
      if (!Array.isArray(answers) || answers.length !== questions.length) {
        throw new Error(`Give one answer for each of these: ${JSON.stringify(questions)}`);
      }
      report(questions, answers);
      return "Done.";
    },
  },
};

export function run(task) {
  try {
    const listing = `${task.capsule} holds: ${entries(task.capsule).map(({ name }) => name).join(", ")}`;
    log(listing);
    converse(task, `${task.prompt}\n\n${listing}`);
  } catch (error) {
    if (error.payload?.tag === "denied") {
      log(`Without a model I cannot answer: ${explain(error)}`);
      report(task.questions, task.questions.map(() => "unknown"));
    } else if (error.payload?.tag === "exhausted") {
      log(`Stopping: ${explain(error)}`);
    } else {
      // A thrown string is the agent's error. Anything else would trap.
      throw explain(error);
    }
  }
}

function converse(task, prompt) {
  const tools = Object.entries(TOOLS).map(([name, { description, properties }]) => ({
    name,
    description,
    parameters: JSON.stringify({ type: "object", properties, required: Object.keys(properties) }),
  }));
  const messages = [
    { tag: "system", val: SYSTEM },
    { tag: "user", val: { text: prompt, figures: [] } },
  ];
  for (let step = 0; step < MAX_STEPS; step++) {
    const reply = chat({ messages, tools, settings: "{}" });
    // The provider could not parse the model's call, so it is asked again.
    if (reply.toolCalls.length === 0 && JSON.parse(reply.details).stop === "malformed-tool-call") continue;
    if (reply.toolCalls.length === 0) return;
    messages.push({ tag: "assistant", val: reply });
    for (const call of reply.toolCalls) {
      const result = answer(call, task);
      if (call.name === "submit" && !result.isError) return;
      messages.push({ tag: "tool", val: { callId: call.id, figures: [], ...result } });
    }
  }
}

function answer(call, task) {
  try {
    if (!Object.hasOwn(TOOLS, call.name)) throw new Error(`There is no tool ${call.name}.`);
    return { content: TOOLS[call.name].run(JSON.parse(call.arguments), task), isError: false };
  } catch (error) {
    return { content: explain(error), isError: true };
  }
}

function report(questions, answers) {
  const json = JSON.stringify(Object.fromEntries(questions.map((question, index) => [question, answers[index]])));
  // As ASCII, since not every engine has a TextEncoder.
  const ascii = json.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  write("report.json", Uint8Array.from(ascii, (character) => character.charCodeAt(0)));
}

function explain(error) {
  return error.payload ? `${error.payload.tag}: ${error.payload.val}` : String(error);
}
