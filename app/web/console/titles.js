// The service keeps no file's name, so this browser remembers what its datasets and jobs were about.
const PREFIX = "giveortake-title-";

export function titleOf(id) {
  return localStorage.getItem(PREFIX + id);
}

export function remember(id, title) {
  localStorage.setItem(PREFIX + id, [...title].slice(0, 200).join(""));
}

export function forget(id) {
  localStorage.removeItem(PREFIX + id);
}
