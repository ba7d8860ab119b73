// Reports tool calls from Node.js 18+ with fetch alone. The server judges and masks them on arrival.
// Start `toolvitals up`, then: node examples/node_agent.mjs
import { randomUUID } from "node:crypto";

const url = process.env.TOOLVITALS_URL ?? "http://127.0.0.1:8787";
const token = process.env.TOOLVITALS_TOKEN;
const run = randomUUID();
const tools = [
  {
    name: "search_flights",
    parameters: { type: "object", properties: { date: { type: "string", format: "date" } }, required: ["date"] },
  },
];

// The arguments go as the model wrote them. With a call_id, sending an event again changes nothing.
const call = (fields) => ({ kind: "raw_call", agent: "node-travel", run, tools, tool: "search_flights", ...fields });
const events = [
  call({ call_id: "call_1", arguments: '{"date": "04/13/2027"}', error: "unreadable date", latency_ms: 3 }),
  call({ call_id: "call_2", arguments: '{"date": "2027-04-13"}', result: { flights: 4 }, latency_ms: 120 }),
];

const response = await fetch(`${url}/v1/events`, {
  method: "POST",
  headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
  body: JSON.stringify(events),
});
if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
console.log(await response.json());
