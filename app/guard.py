"""Who may use the service."""

from urllib.parse import urlsplit

from service_core.errors import Problem, quoted

from .assets import PREFIX as ASSETS
from .keys import Keys, KeyScope, scope_needed
from .problems import Forbidden, NoKey
from .settings import Settings, is_loopback

_PROBES = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready", "/ping", "/health"}
_OPEN_PATHS = {*_PROBES, "/", "/docs", "/openapi.json"}


class Guard:
    """With a key, the key decides. Without one, any program may, but no other site's page.

    A browser lets every page send requests to 127.0.0.1. It tells on the page in `Origin` and
    `Sec-Fetch-Site`; and when the page has pointed its own DNS name here, in `Host`.
    """

    def __init__(self, settings: Settings) -> None:
        self._keys = Keys(settings.api_key, settings.keys_file) if settings.has_keys else None
        self._local_names_only = not settings.allow_no_key

    def refusal(self, method: str, path: str, headers: dict[bytes, bytes]) -> Problem | None:
        if path in _OPEN_PATHS or path.startswith(ASSETS):
            return None
        return _wrong_key(self._keys, method, path, headers) if self._keys else self._other_site(headers)

    def allows_everything(self, authorization: str) -> bool:
        """For a request that has been let in."""
        key = authorization.encode("latin-1").partition(b" ")[2].strip()
        return not self._keys or self._keys.scope_of(key) is KeyScope.everything

    def _other_site(self, headers: dict[bytes, bytes]) -> Problem | None:
        host = headers.get(b"host", b"localhost").decode("latin-1")
        if self._local_names_only and not _names_this_machine(host):
            return Forbidden(
                "foreign_host",
                f"without a key, this service answers only to localhost and 127.0.0.1, not {quoted(host)}; "
                "set GIVEORTAKE_API_KEY to reach it by another name",
            )
        origin = headers.get(b"origin", b"").decode("latin-1")
        site = headers.get(b"sec-fetch-site", b"none")
        if origin not in ("", f"http://{host}", f"https://{host}") or site not in (b"none", b"same-origin"):
            return Forbidden("foreign_origin", "a page from another origin cannot use this service")
        return None


def _wrong_key(keys: Keys, method: str, path: str, headers: dict[bytes, bytes]) -> Problem | None:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer":
        return NoKey("key_required", "send the key in the header `Authorization: Bearer KEY`")
    if (scope := keys.scope_of(key.strip())) is None:
        return NoKey("wrong_key", "the key in the Authorization header is not this service's")
    if scope is not KeyScope.everything and scope < (needed := scope_needed(method, path)):
        return Forbidden(
            "wrong_scope",
            f'{method} {quoted(path)} needs a key with the scope "{needed.name}", '
            f'and this one has "{scope.name}"',
        )
    return None


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
