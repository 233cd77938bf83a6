"""Reading, listing and deleting datasets, predictors and jobs."""

from tests.conformal.calibrating import LINEAR
from tests.service import ok, problem


def everything(service, path):
    items, address = [], f"/api/v1{path}?limit=2"
    while address:
        page = ok(service.api.get(service.url + address))
        items, address = items + page["items"], page["next"]
    return items


def test_an_upload_shows_its_columns_and_rows(service):
    text = "size,kind,day\n1.5,None,2024-01-31\n,b,\n"
    response = service.api.post("/datasets", content=text)
    assert response.status_code == 201
    dataset = response.json()
    assert (dataset["rows"], dataset["warnings"]) == (2, [])
    assert dataset["columns"] == [
        {"name": "size", "type": "number", "missing": 1},
        {"name": "kind", "type": "category", "missing": 0},
        {"name": "day", "type": "datetime", "missing": 1},
    ]
    assert ok(service.api.get(service.url + response.headers["location"])) == dataset
    assert ok(service.api.get(f"/datasets/{dataset['id']}/rows?limit=1")) == {
        "rows": [{"size": 1.5, "kind": "None", "day": "2024-01-31"}]
    }
    as_form = ok(service.api.post("/datasets", files={"file": ("../../x.csv", text)}))
    assert as_form["columns"] == dataset["columns"]


def test_a_bad_upload_is_named_and_leaves_nothing(service):
    before = set(service.data_dir.glob("blobs/*/*"))
    assert "empty" in service.api.post("/datasets", content=b"").json()["detail"]
    wrong_field = service.api.post("/datasets", files={"table": ("x.csv", "a\n1\n")})
    assert 'a file named "file"' in problem(wrong_field, 422, "invalid_request")
    misspelt = service.api.post("/datasets?seperator=tab", content="a\n1\n")
    assert 'did you mean "separator"?' in problem(misspelt, 422, "invalid_request")
    assert set(service.data_dir.glob("blobs/*/*")) == before


def test_lists_page_through_everything_once(service, prices):
    made = [service.upload(f"x\n{number}\n") for number in range(5)]
    listed = [dataset["id"] for dataset in everything(service, "/datasets")]
    assert listed[:5] == made[::-1]
    assert len(listed) == len(set(listed))
    assert prices in [predictor["name"] for predictor in everything(service, "/predictors")]
    assert prices in [(job["result"] or {}).get("predictor") for job in everything(service, "/jobs")]


def test_deleting_a_dataset_removes_its_bytes_and_spares_its_twin_and_its_predictor(service, houses, house):
    doomed, twin = service.upload(houses), service.upload(houses)
    name = service.calibrate(dataset=doomed, target="price", model=LINEAR)["predictor"]
    assert (service.data_dir / "blobs" / doomed).exists()
    assert service.api.delete(f"/datasets/{doomed}").status_code == 204
    assert not (service.data_dir / "blobs" / doomed).exists()
    problem(service.api.get(f"/datasets/{doomed}"), 404, "unknown_dataset")
    assert len(ok(service.api.get(f"/datasets/{twin}/rows"))["rows"]) == 10
    assert service.predict(name, [house])["results"]


def test_versions_add_up_and_can_be_pinned_restored_and_deleted(service, houses_id, house):
    request = {"name": "versioned", "dataset": houses_id, "target": "price", "model": LINEAR}
    answers = []
    for version in (1, 2):
        assert service.calibrate(**request, seed=version)["version"] == version
        answers.append(service.predict("versioned", [house]))
        assert answers[-1]["version"] == version
    assert answers[0]["results"] != answers[1]["results"]
    assert service.predict("versioned", [house], version=1) == answers[0]

    assert ok(service.api.put("/predictors/versioned/current", json={"version": 1}))["versions"] == [1, 2]
    assert service.predict("versioned", [house]) == answers[0]
    problem(service.api.put("/predictors/versioned/current", json={"version": 9}), 404, "unknown_version")
    problem(service.api.delete("/predictors/versioned/versions/1"), 409, "version_is_current")
    problem(service.api.delete("/predictors/versioned?version=2"), 422, "invalid_request")
    ok(service.api.delete("/predictors/versioned/versions/2"))
    problem(service.ask("versioned", [house], version=2), 404, "unknown_version")
    assert service.calibrate(**request)["version"] == 3

    ok(service.api.delete("/predictors/versioned"))
    problem(service.ask("versioned", [house]), 404, "unknown_predictor")
    problem(service.ask("versioned", [house], version=1), 404, "unknown_predictor")


def test_deleting_a_job_spares_its_predictor(service, houses_id, house):
    job = ok(service.submit(wait=60, dataset=houses_id, target="price", model=LINEAR))
    ok(service.api.delete(f"/jobs/{job['id']}"))
    problem(service.api.get(f"/jobs/{job['id']}"), 404, "unknown_job")
    assert service.predict(job["result"]["predictor"], [house])["results"]


def test_a_damaged_bundle_is_noticed_by_its_hash(service, houses_id, house):
    job = ok(service.submit(wait=60, dataset=houses_id, target="price", model=LINEAR))
    (bundle,) = (service.data_dir / "blobs" / job["id"]).iterdir()
    bundle.write_bytes(bundle.read_bytes()[:-1])
    problem(service.ask(job["result"]["predictor"], [house]), 503, "damaged_storage")


def test_unknown_routes_and_methods_are_problems_too(service):
    problem(service.api.get("/nothing"), 404, "not_found")
    problem(service.api.patch("/datasets"), 405, "method_not_allowed")
