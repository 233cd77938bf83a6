// Requests to the public API. A refusal is thrown as an error with the problem's `status` and `code`.
import { askForKey, storedKey } from "./key.js";

export const API = new URL("api/v1", document.baseURI).href;

/** A template tag for a path, whose values are each one step of it. */
export function path(texts, ...values) {
  return String.raw(texts, ...values.map(encodeURIComponent));
}

export function query(fields) {
  const given = Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => [name, each]),
  );
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export async function get(route, signal) {
  return (await send(route, { signal })).json();
}

/** `body` is a file, or anything that JSON can hold. */
export async function post(route, body, signal) {
  return (
    await send(route, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body), signal })
  ).json();
}

export async function send(route, options = {}) {
  const key = storedKey();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(API + route, { ...options, headers, cache: "no-store" }).catch((error) => {
    throw options.signal?.aborted
      ? error
      : new Error("The service did not answer. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (storedKey() === key) await askForKey(Boolean(key));
    return send(route, options);
  }
  const problem = await response.json().catch(() => ({}));
  const message = problem.detail ?? `The answer was HTTP ${response.status}. Try again shortly.`;
  throw Object.assign(new Error(message), { status: response.status, code: problem.code });
}
