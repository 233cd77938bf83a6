"""What people do in the console, from a file to a result."""

import json
import os
import subprocess

import pytest
import skops.io
from playwright.sync_api import expect
from sklearn.linear_model import LinearRegression

from tests.console.tab import KEY
from tests.real_tables import real_table
from tests.service import ok

pytestmark = pytest.mark.system

MARKUP = "<img src=x onerror=alert(1)><a href='/'>a</a></script>"
SHELL = 'it\'s $(echo 1) `echo 2` \\ "!"'


def run_curl_line(tab):
    line = tab.page.get_by_label("The curl line").text_content()
    assert KEY not in line
    environment = os.environ | {"GIVEORTAKE_API_KEY": KEY, "no_proxy": "*"}
    return json.loads(subprocess.run(["sh", "-c", line], env=environment, capture_output=True).stdout)


def shown_ends(tab):
    ends = tab.page.locator(".result").inner_text().replace(",", "").split(" to ")
    return pytest.approx([float(end) for end in ends], rel=1e-3)


def test_from_the_key_and_a_dropped_file_to_a_tried_row_and_a_report(locked_tab, keyed, houses, tmp_path):
    tab, page = locked_tab, locked_tab.page
    tab.refusals = {401}
    tab.open()
    for key, then in (("wrong", "Wrong key"), (KEY, "Drop a file")):
        expect(tab.field("Key")).to_be_focused()
        page.keyboard.type(f"{key}\n")
        tab.sees(then)
    dropped = page.evaluate_handle(
        "(text) => "
        "{ const held = new DataTransfer(); held.items.add(new File([text], 'houses.csv')); return held }",
        houses.write_csv(),
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("row", name="sold")).to_contain_text("datetime")
    tab.start("Calibrate", Target="price")
    tab.sees("The interval holds the true price for at least 90% of new rows.")
    report = keyed.describe("price")["report"]
    missed = [
        each["truth"] for each in report["examples"] if not each["lower"] <= each["truth"] <= each["upper"]
    ]
    assert sorted(tab.drawn(4)["Missed"]["y"]) == sorted(missed)

    tab.field("area").fill("100")
    tab.field("town").select_option("Bath")
    tab.field("sold").fill("2024-05-01")
    page.get_by_role("slider").focus()
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    tab.sees("at least 95%")
    answer = keyed.predict("price", [{"area": 100, "town": "Bath", "sold": "2024-05-01"}], confidence=0.95)
    assert [answer["results"][0]["lower"], answer["results"][0]["upper"]] == shown_ends(tab)
    assert run_curl_line(tab) == answer
    assert not any("console" in address.partition("?")[2] for address in tab.addresses)
    assert KEY not in page.evaluate("JSON.stringify(localStorage) + document.cookie + location")

    tab.open_report(tmp_path)
    tab.sees("at least 90% of new rows")
    assert sorted(tab.drawn(4)["Missed"]["y"]) == sorted(missed)


def test_markup_stays_text_in_pages_charts_errors_and_reports(tab, tmp_path):
    def is_all_text():
        assert tab.page.locator("main img, main script, .chart a").count() == 0

    target, feature = f"kind {MARKUP}", f"island {SHELL}"
    penguins = real_table("penguins").select("species", "island", "bill_depth_mm")
    table = penguins.with_columns(penguins["species"].replace("Adelie", MARKUP))
    tab.refusals = {422}
    tab.open()
    tab.upload(f"{MARKUP}.csv", "")
    tab.sees(f"{MARKUP}.csv was not read")
    is_all_text()
    tab.upload(f"{MARKUP}.csv", table.rename({"species": target, "island": feature}).write_csv())
    expect(tab.page.locator("h1")).to_have_text(f"{MARKUP}.csv")
    dataset_page = tab.page.url
    tab.page.get_by_role("radio", name="Bootstrap a statistic").check()
    tab.field("Statistics, one a line").fill("mean(`<img src=x>`)")
    tab.press("Start")
    expect(tab.page.get_by_role("alert")).to_contain_text("<img src=x>")
    is_all_text()

    tab.start("Calibrate", Target=target, Model="logistic")
    tab.sees(f"The set holds the true {target} for")
    expect(tab.page.locator(".result")).to_have_text(MARKUP)
    assert run_curl_line(tab)["results"][0]["set"] == [MARKUP]
    for look in (lambda: None, lambda: tab.open_report(tmp_path)):
        look()
        tab.drawn(3)
        expect(tab.page.get_by_role("img", name="Coverage by slice")).to_contain_text(
            "kind <img src=x onerror"
        )
        expect(tab.page.get_by_label("Sets against true labels")).to_contain_text(MARKUP)
        is_all_text()

    tab.page.goto(dataset_page)
    tab.start("Cross-validate", Target=target, Compare="Tree depths")
    tab.drawn(1)
    tab.open_report(tmp_path)
    expect(tab.page.locator("h1")).to_have_text(f"{target} in {MARKUP}.csv")
    is_all_text()


def test_a_file_is_read_again_with_the_option_that_its_error_names(tab):
    tab.refusals = {422}
    tab.open("datasets")
    tab.upload("days.csv", "day,zip\n01/02/2024,1\n03/04/2024,2\n")
    expect(tab.page.locator(".alerts").first).to_contain_text("date_order")
    tab.field("date_order").select_option("day_first")
    tab.field("types").fill("zip:category")
    tab.press("Read it again")
    expect(tab.page.get_by_role("row", name="day")).to_contain_text("2024-02-01")
    expect(tab.page.get_by_role("row", name="zip")).to_contain_text("category")


def test_a_name_left_empty_takes_over_no_predictor(tab, keyed, houses):
    dataset = keyed.upload(houses.rename({"price": "cost"}))
    keyed.calibrate(name="cost", dataset=dataset, target="cost", model={"estimator": "linear"})
    tab.open(f"datasets/{dataset}")
    tab.start("Calibrate", Target="cost", Model="linear")
    expect(tab.page.locator("h1")).to_have_text("cost-2")
    assert keyed.describe("cost")["versions"] == [1]


def test_a_job_is_watched_cancelled_and_deleted(tab, keyed, houses):
    model = {"estimator": "random_forest", "params": {"n_estimators": 500}}
    job = ok(
        keyed.submit(dataset=keyed.upload(houses), target="price", model=model, method="cv_plus", folds=100)
    )
    tab.open(f"jobs/{job['id']}")
    expect(tab.page.get_by_role("progressbar")).to_be_visible()
    tab.press("Cancel")
    tab.sees("It made nothing")
    assert keyed.job(job["id"])["status"] == "cancelled"
    tab.page.get_by_role("link", name="Jobs").click()
    tab.press(f"Delete {job['id']}")
    expect(tab.page.get_by_role("link", name=job["id"])).to_have_count(0)
    tab.refusals = {404}
    tab.page.go_back()
    tab.sees("It may have been deleted")


def test_a_failed_job_gives_its_reason(tab, keyed):
    job = keyed.import_model(skops.io.dumps(LinearRegression()))
    tab.open(f"jobs/{job['id']}")
    tab.sees("The job failed")
    tab.sees(job["error"]["detail"][1:])
    expect(tab.page.get_by_role("button", name="Download report")).to_have_count(0)


def test_a_scoring_leads_to_its_dataset(tab, keyed, houses):
    dataset = keyed.upload(houses)
    made = keyed.calibrate(dataset=dataset, target="price", model={"estimator": "linear"})
    job = ok(keyed.start_job("/scorings", predictor=made["predictor"], dataset=dataset, confidence=0.9999))
    tab.open(f"jobs/{job['id']}")
    tab.sees(job["result"]["warnings"][0]["message"][1:])
    tab.page.get_by_role("link", name="a new dataset").click()
    expect(tab.page.get_by_role("row", name="prediction").first).to_contain_text("number")
    assert tab.page.url.endswith(job["result"]["dataset"])


def test_an_imported_model_says_how_to_use_it(tab, keyed):
    job = keyed.import_model(skops.io.dumps(LinearRegression().fit([[0], [1]], [1, 3])))
    tab.open(f"jobs/{job['id']}")
    tab.sees(f'"model": {{"artifact": "{job["result"]["id"]}"}}')


def test_the_docs_page_needs_no_other_host(locked_tab):
    locked_tab.page.goto(f"{locked_tab.url}/docs")
    locked_tab.page.get_by_text("Upload Dataset").click()
    locked_tab.sees("Try it out")
