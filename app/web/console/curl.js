// A request as a line for a POSIX shell.
import { API } from "./api.js";
import { storedKey } from "./key.js";

export function curlLine(route, body) {
  const key = storedKey() ? ' -H "Authorization: Bearer $GIVEORTAKE_API_KEY"' : "";
  return `curl ${quoted(API + route)}${key} \\\n  -d ${quoted(JSON.stringify(body))}`;
}

/** Within single quotes, only a single quote means anything. */
function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
