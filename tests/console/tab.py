"""A tab of a real browser, and a few words for using the console in it."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

KEY = "a key for the console"


class Tab:
    """It notes each error, each dialog, and each request to anywhere but the service."""

    def __init__(self, context, url):
        self.page, self.url, self.faults, self.addresses = context.new_page(), url, [], []
        self.refusals = set()
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("dialog", self._asked)
        context.route("**/*", self._requested)

    def _logged(self, message):
        # Chromium logs each refused request, so a test names the statuses that it provokes.
        foreseen = any(f"status of {status}" in message.text for status in self.refusals)
        if message.type in ("error", "warning") and not foreseen:
            self.faults.append(message.text)

    def _asked(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(f"a dialog said {dialog.message}")
        dialog.accept()

    def _requested(self, route):
        self.addresses.append(address := route.request.url)
        if urlsplit(address).scheme == "file" or address.startswith(f"{self.url}/"):
            return route.continue_()
        self.faults.append(f"a request to {address}")
        return route.abort()

    def open(self, place=""):
        self.page.goto(f"{self.url}/#/{place}")

    def unlock(self):
        self.page.add_init_script(f"if (location.host) sessionStorage.setItem('giveortake-key', {KEY!r})")

    def upload(self, name, text):
        file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        self.page.locator("input[type=file]").set_input_files(file)

    def field(self, label):
        return self.page.locator(".field", has=self.page.get_by_text(label, exact=True)).locator(
            "input, select, textarea"
        )

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def start(self, analysis, **choices):
        self.page.get_by_role("radio", name=analysis).check()
        for label, value in choices.items():
            self.field(label).select_option(value)
        self.press("Start")

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def drawn(self, count):
        """Wait for the page's charts, which must be that many. Gives their traces, by name."""
        expect(self.page.locator(".chart:has(.cartesianlayer .trace)")).to_have_count(count)
        expect(self.page.locator(".chart")).to_have_count(count)
        traces = self.page.evaluate("[...document.querySelectorAll('.chart')].flatMap((chart) => chart.data)")
        return {trace.get("name"): trace for trace in reversed(traces)}

    def open_report(self, folder):
        """Download the page's report and go to the file, which must need nothing else."""
        with self.page.expect_download() as download:
            self.press("Download report")
        download.value.save_as(file := folder / download.value.suggested_filename)
        self.page.goto("about:blank")
        self.addresses.clear()
        self.page.goto(file.as_uri())
        self.sees("Made by giveortake")
        assert set(self.addresses) <= {file.as_uri()}
        assert KEY not in file.read_text()

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
