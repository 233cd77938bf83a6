"""Users who keep asking, retry as the docs tell them to, and remember what was acknowledged."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.cluster.machines import PATIENCE
from tests.service import until

RECIPE = {"target": "price", "features": ["area", "town"], "model": {"estimator": "linear"}}
FOLDS = RECIPE | {"model": {"estimator": "decision_tree"}, "method": "cv_plus", "folds": 2}
ROWS = [[100, "Bath"], [60, "Ayr"]]


class Traffic:
    def __init__(self, apis, dataset):
        self.apis, self.dataset = apis, dataset
        self.datasets, self.jobs, self.feedback, self.answers = {}, {}, 0, []
        self._stop = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(4)
        users = (self._upload, self._calibrate, self._tell, self._predict)
        self._users = [self._pool.submit(self._repeat, user) for user in users]
        return self

    def __exit__(self, *_):
        self._stop.set()
        for user in self._users:
            user.result()
        self._pool.shutdown()

    def _repeat(self, user):
        for number in itertools.count():
            if self._stop.wait(0.25):
                return
            user(number)

    def _send(self, number, method, path, **request):
        turns = itertools.count(number)

        def attempt():
            try:
                response = self.apis[next(turns) % 2].api.request(method, path, **request)
            except httpx.TransportError:
                return None
            assert response.is_success or (response.status_code == 503 and response.headers["Retry-After"]), (
                response.text
            )
            return response.is_success and response

        return until(attempt, PATIENCE).json()

    def _upload(self, number):
        self.datasets[self._send(number, "POST", "/datasets", content=f"x\n{number}\n")["id"]] = number

    def _calibrate(self, number):
        request = (FOLDS if number % 2 else RECIPE) | {"name": f"p{number}", "dataset": self.dataset}
        job = self._send(
            number, "POST", "/calibrations", json=request, headers={"Idempotency-Key": str(number)}
        )
        self.jobs[job["id"]] = number
        # Two at a time keep both workers busy, and leave no backlog.
        for earlier in list(self.jobs)[-3:-2]:
            while not (self._stop.wait(0.2) or self._send(number, "GET", f"/jobs/{earlier}")["ended_at"]):
                pass

    def _tell(self, number):
        batch = {"rows": [[100, "Bath", 380]], "ids": [number]}
        self._send(number, "POST", "/predictors/told/feedback", json=batch)
        self.feedback += 1

    def _predict(self, number):
        self.answers.append(self._send(number, "POST", "/predictors/plain/predict", json={"rows": ROWS}))
