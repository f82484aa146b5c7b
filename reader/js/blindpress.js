// Pictures from encrypted files on a web host, for any page. example.html uses it.
import { Client } from "./client.js";

let client;

// Gives a Blob of a PNG, upright, whose longer side has at most `fit` pixels. Only the bytes that it needs are fetched.
// `address` is the URL of an encrypted file or, with a `path`, of an archive's folder. `key` is a key file's text.
// Further options: the key's `passphrase`, the service's `token`, and an AbortController's `signal`.
export function picture(address, key, { fit = 1600, signal, ...options } = {}) {
  client ??= new Client(import.meta.url);
  return client.call("picture", { ...options, address: new URL(address, location).href, key, fit }, { signal });
}
