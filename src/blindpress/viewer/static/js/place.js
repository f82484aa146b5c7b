// Where the owner is. All of it is in the address's fragment, as ids and sealed text, so it can be reloaded or kept.
//
//   page     gallery (the default), albums, earlier, check or plan
//   album, q, stars, at           which pictures, and the first on the screen
//   open, frame, zoom, size       the picture that is open, and how
//   after, before, most, spare, choice, show      the plan

const parse = (text) => Object.fromEntries(new URLSearchParams(text));

export const here = () => parse(location.hash.slice(1));
export const query = (fields) =>
  String(new URLSearchParams(Object.entries(fields).filter(([, value]) => (value ?? "") !== "" && value !== false)));
export const href = (place) => `#${query(place)}`;
export const without = (place, ...names) =>
  Object.fromEntries(Object.entries(place).filter(([name]) => !names.includes(name)));

let route = () => {};

// The address that the viewer prints has only this run's token. It leads on to wherever the owner last was.
function arrive() {
  const { token } = here();
  if (token) {
    localStorage.token = token;
    history.replaceState(null, "", sessionStorage.place ?? localStorage.place ?? "#");
  }
  remember();
  return token;
}

function remember() {
  sessionStorage.place = localStorage.place = href(here());
}

export function start(onPlace) {
  route = onPlace;
  addEventListener("popstate", () => (arrive() ? location.reload() : route(here())));
  addEventListener("storage", ({ key }) => key === "token" && location.reload());
  arrive();
  route(here());
}

// A step that Back undoes.
export function go(place, state = null) {
  history.pushState(state, "", href(place));
  remember();
  route(here());
}

// Changes the address alone.
export function note(changes) {
  history.replaceState(history.state, "", href({ ...here(), ...changes }));
  remember();
}

// Changes the page too, and adds no step.
export function change(changes) {
  note(changes);
  route(here());
}
