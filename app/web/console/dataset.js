// A dataset: how its columns were read, and what can be started from it.
import { badge, card, leftOut, page, table, warnings } from "../parts/blocks.js";
import { counted, moment, number, shortened } from "../parts/format.js";
import { get, path } from "./api.js";
import { startingCard } from "./starting.js";
import { titleOf } from "./titles.js";

const MOST_COLUMNS = 500;

export async function datasetPage({ id, signal }) {
  const route = path`/datasets/${id}`;
  const dataset = await get(route, signal);
  const { rows } = await get(`${route}/rows?limit=5`, signal);
  const { columns } = dataset;
  const about = `${counted(dataset.rows, "row")} · ${counted(columns.length, "column")} · ${moment(dataset.created_at)}`;
  const firstValues = ({ name }) => rows.map((row) => shortened(String(row[name] ?? "–"), 24)).join(" · ");
  return page(
    { kind: "Dataset", title: titleOf(id) ?? id, about: titleOf(id) ? `${about} · ${id}` : about },
    warnings(dataset.warnings),
    startingCard(dataset),
    card(
      "How the columns were read",
      "If a type is wrong, upload the file again and set types under “How to read it”.",
      table(
        "Columns",
        [
          ["Column", (column) => column.name],
          ["Type", (column) => badge(column.type, column.type === "number" ? "" : "good")],
          ["Missing", (column) => number(column.missing), "number"],
          ["First values", firstValues, "quiet"],
        ],
        columns.slice(0, MOST_COLUMNS),
      ),
      leftOut(columns.length - MOST_COLUMNS, "column"),
    ),
  );
}
