// Usage: with_model_sdk.mjs PACKAGE API PROMPT
// Prints each event of one streamed call as a line of JSON, or else what the SDK threw.
const [name, api, content] = process.argv.slice(2);
const { default: Client } = await import(name);
const client = new Client();

const common = { model: "small", stream: true };
const messages = [{ role: "user", content }];
const calls = {
  chat: () =>
    client.chat.completions.create({ ...common, messages, stream_options: { include_usage: true } }),
  responses: () => client.responses.create({ ...common, input: messages }),
  messages: () => client.messages.create({ ...common, messages, max_tokens: 100 }),
};

try {
  for await (const event of await calls[api]()) console.log(JSON.stringify(event));
} catch (error) {
  const causes = [];
  for (let cause = error.cause; cause; cause = cause.cause) causes.push(cause.message);
  const { status, message } = error;
  console.log(JSON.stringify({ class: error.constructor.name, status, message, causes }));
  process.exitCode = 1;
}
