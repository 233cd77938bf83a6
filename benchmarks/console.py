"""How long result pages take to load in Chromium, for a small dataset and for a million rows.

python -m benchmarks.console
"""

import shutil
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

import numpy as np
import polars as pl
from playwright.sync_api import Browser, CDPSession, sync_playwright

from tests.service import Service, ok

_LOADS = 3
# When the page's text, its first chart and its last chart appear, from the start of the navigation.
_STOPWATCH = """
window.times = {};
new MutationObserver(() => {
  const charts = [...document.querySelectorAll(".chart")].map((chart) => chart.querySelector(".trace"));
  if (charts.length) times.text ??= performance.now();
  if (charts.some(Boolean)) times.first ??= performance.now();
  if (charts.length && charts.every(Boolean)) times.last ??= performance.now();
}).observe(document, { childList: true, subtree: true });
"""


def result_pages(service: Service, rows: int) -> dict[str, str]:
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    asked = {"dataset": service.upload(pl.DataFrame({"x": x, "y": x + noise})), "target": "y"}
    linear = {"estimator": "linear"}
    predictor = service.calibrate(**asked, model=linear)["predictor"]
    validation = ok(service.start_job("/cross-validations", **asked, candidates=[linear], folds=3))
    bootstrap = ok(service.start_job("/bootstraps", **asked, replicates=50))
    return {
        "predictor": f"predictors/{predictor}",
        "cross-validation": f"jobs/{validation['id']}",
        "bootstrap": f"jobs/{bootstrap['id']}",
    }


def load_times(browser: Browser, address: str) -> list[dict[str, float]]:
    """The first load has an empty cache."""
    with browser.new_context() as context:
        context.add_init_script(_STOPWATCH)
        page, times = context.new_page(), []
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(1 + _LOADS):
            page.goto(urljoin(address, "assets/icon.svg"))
            before = _processor_ms(tools)
            page.goto(address)
            while "last" not in (found := page.evaluate("times")):
                page.wait_for_timeout(100)
            times.append(found | {"processor": _processor_ms(tools) - before})
    return times


def _processor_ms(tools: CDPSession) -> float:
    """Of the page's main thread, which other work on the machine does not add to."""
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return next(1000 * each["value"] for each in metrics if each["name"] == "ThreadTime")


def main() -> None:
    with TemporaryDirectory() as folder, Service(Path(folder)) as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print("Milliseconds to text / first chart / last chart / of processor time")
        for rows in (1_000, 1_000_000):
            for name, place in result_pages(service, rows).items():
                cold, *warm = load_times(browser, f"{service.url}/#/{place}")
                first = " / ".join(f"{time:.0f}" for time in cold.values())
                later = " / ".join(f"{statistics.median(each[mark] for each in warm):.0f}" for mark in cold)
                print(f"{rows:>9,} rows, {name:<16}  first visit {first:<28} later {later}", flush=True)


if __name__ == "__main__":
    main()
