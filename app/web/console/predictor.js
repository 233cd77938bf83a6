// A predictor's page: the report's view, with a choice of version and a row to try.
import { select } from "../parts/blocks.js";
import { predictorView } from "../views/predictor.js";
import { reportActions } from "./actions.js";
import { get, path, query } from "./api.js";
import { tryingCard } from "./trying.js";

export async function predictorPage({ id, version, signal }) {
  const route = path`/predictors/${id}`;
  const predictor = await get(route + query({ version }), signal);
  const pin = { version: predictor.version };
  const live = await get(`${route}/coverage${query(pin)}`, signal);
  const versions = select(
    predictor.versions.map((each) => [each, `Version ${each}`]),
    {
      "aria-label": "Version",
      onchange: () => (location.hash = `${route}/${versions.value}`),
    },
  );
  versions.value = predictor.version;
  return predictorView(predictor, {
    live,
    actions: reportActions(route, pin, predictor.versions.length > 1 && versions),
    trying: tryingCard(predictor, `${route}/predict`, signal),
  });
}
