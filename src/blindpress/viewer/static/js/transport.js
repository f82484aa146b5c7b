// How the page reaches its handlers: here, the viewer on this machine. The reader has its own form of this one file.

const STOPPED = "The viewer has stopped. Run blindpress view again, and open the address that it prints";
const LOCKED = "Open the address that blindpress view has just printed";
const CARRY_ON = "This page will then carry on from where it is";

// A guest was sent the pictures, and can only look at them and save them.
export const guest = false;
// Fields that stay in the address wherever the page goes, and are kept nowhere else.
export const fixed = {};

// Ends once the handlers can be asked. Its argument may be called with a text, and a share of the wait.
export async function connect() {}

// `fields` has texts alone. A failure is an Error with a `hint`.
export async function ask(method, path, fields, signal) {
  const headers = { Authorization: `Bearer ${localStorage.token ?? ""}` };
  const answer = await fetch(`/api/${path}?${new URLSearchParams(fields)}`, { method, headers, signal }).catch((error) => {
    throw signal?.aborted ? error : cutOff(STOPPED);
  });
  if (answer.status === 401) throw cutOff(LOCKED);
  const body = await answer.json().catch(() => ({ error: "the viewer failed", hint: "its terminal says why" }));
  signal?.throwIfAborted();
  if (!answer.ok) throw Object.assign(new Error(body.error), { hint: body.hint });
  return body;
}

// Gives the `url`, `name` and `bytes` of a file to save or to play.
export const fileFor = ({ id, form, frame }) => ask("GET", "link", { id, form, frame });

// A guest's page has a button for this. The owner has `blindpress decrypt`.
export const saveAll = undefined;

const cutOff = (message) => Object.assign(new Error(message), { hint: CARRY_ON, cutOff: true });
