// The reader's form of the page's transport.js: its handlers run in a worker.
//
//   index.html#KEY              a link, whose archive is the folder `store` beside this page
//   index.html?link=URL#KEY     a link whose folder is on another host
//   index.html?store=URL        any archive. The key is asked for, unless it follows the #
//
// The service also wants a token: #KEY&token=TOKEN.
import { Client } from "./client.js";

// A Blob stays in memory until its URL is revoked, which must not come while it is being played or saved.
const FILES_KEPT = 2;

const asked = new URLSearchParams(location.search);
const isLink = !asked.has("store");
const secretsOf = (hash) => {
  const given = new URLSearchParams(hash.slice(1).replace(/^(?![a-z]+=)(?=[^&])/, "key="));
  return Object.fromEntries(["key", "token"].filter((name) => given.get(name)).map((name) => [name, given.get(name)]));
};

export const guest = true;
export const fixed = secretsOf(location.hash);

if (!/^#?([a-z]+=|$)/.test(location.hash)) history.replaceState(null, "", `#${new URLSearchParams(fixed)}`);
addEventListener("hashchange", () => JSON.stringify(secretsOf(location.hash)) !== JSON.stringify(fixed) && location.reload());

let client;
const failure = (error, hint) => Object.assign(new Error(error), { hint });

export async function connect(say) {
  const address = storeAddress();
  if (!fixed.key && isLink) {
    throw failure("this link is cut short", "it should go on after a #: ask whoever sent it for all of it");
  }
  if (!fixed.key && address.hostname === location.hostname) {
    throw failure(
      "this page comes from the archive's own host, so it asks for no key",
      "whoever serves a page can read what is typed into it: use a copy of this page on a host that you trust",
    );
  }
  say("Starting", 0);
  client = new Client(location.href, (share) => say("Starting", 0.9 * share));
  const open = (secrets) => client.call("open", { address: address.href, is_link: isLink, ...secrets });
  await (fixed.key ? open(fixed) : askForKey(address, open));
}

function storeAddress() {
  const given = asked.get("store") ?? `${asked.get("link") ?? "."}/store`;
  const address = URL.canParse(given, location.href) && new URL(given, location.href);
  if (!address || !/^https?:$/.test(address.protocol)) throw failure("this link names no web address", "check it");
  return address;
}

// What is typed stays in the worker, and never enters the page's address.
function askForKey(address, open) {
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const field = (label, name, type = "password") => make("label", {}, label, make("input", { name, type, autocomplete: "off" }));
  const problem = make("p", { role: "alert" });
  const button = make("button", {}, "Open");
  const form = make(
    "form",
    { id: "unlock" },
    make("p", {}, `Open the archive at ${address.host}`),
    field("Key file", "file", "file"),
    field("Or the key itself", "key"),
    field("Its passphrase, if it has one", "passphrase"),
    field("The service's token, if it wants one", "token"),
    problem,
    button,
  );
  const dialog = document.body.appendChild(make("dialog", { oncancel: (event) => event.preventDefault() }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const { file, key, ...others } = Object.fromEntries(new FormData(form));
      button.disabled = true;
      try {
        await open({ key: file.size ? await file.text() : key, ...others });
        dialog.remove();
        resolve();
      } catch (error) {
        problem.textContent = `${error.message}: ${error.hint}`;
        button.disabled = false;
      }
    };
  });
}

export async function ask(method, path, fields, signal) {
  const answer = await client.call("ask", { path, fields }, { signal });
  return answer instanceof ArrayBuffer ? createImageBitmap(new Blob([answer], { type: "image/png" })) : answer;
}

const urls = [];

function urlOf(blob) {
  urls.push(URL.createObjectURL(blob));
  if (urls.length > FILES_KEPT) URL.revokeObjectURL(urls.shift());
  return urls.at(-1);
}

export async function fileFor({ id, form, frame = 0 }) {
  const { name, blob } = await client.call("file", { id, form, frame: Number(frame) });
  return { url: urlOf(blob), name, bytes: blob.size };
}

export async function saveAll(fields, onStep) {
  const { blob, leftOut } = await client.call("all", fields, { onStep });
  Object.assign(document.createElement("a"), { href: urlOf(blob), download: "pictures.zip" }).click();
  if (leftOut) throw failure(`${leftOut} of the files could not be saved`, 'the others were, and "Left out.txt" says why');
}
