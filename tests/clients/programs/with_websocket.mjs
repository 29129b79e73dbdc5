import { randomBytes } from "node:crypto";
import { on } from "node:events";

const headers = { Authorization: `Bearer ${process.env.API_KEY}` };
const peer = new WebSocket(process.argv[2], { protocols: ["echo"], headers });
peer.binaryType = "arraybuffer";
const messages = on(peer, "message");
peer.onerror = (event) => {
  throw event.error;
};
const receive = async () => (await messages.next()).value[0].data;

const greeting = await receive();
console.log(peer.protocol);
console.log(greeting);
peer.send("café");
console.log(await receive());
const noise = randomBytes(200_000);
peer.send(noise);
console.log(noise.equals(Buffer.from(await receive())) ? "same" : "different");
peer.close(1000);
