"""The connection to an OpenAI-compatible server, and what the server says of its model."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.core.hosts import is_local_url
from holdgaze.models.profile import Profile

_RETRIES = 3
_USUAL_WINDOW = 4096  # Ollama's, on most machines
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window")  # vLLM, OpenRouter, Groq


class Server:
    def __init__(self, base_url: str, key: str | None, timeout: float) -> None:
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise InputError(
                "The base URL is not like http://localhost:11434/v1. Correct it, and give any key "
                "in HOLDGAZE_REMOTE_KEY."
            )
        self._timeout = timeout
        self.url = f"{address.scheme}://{address.netloc}{address.path.rstrip('/') or '/v1'}"
        key = key or "none"  # or the client would send the user's OpenAI key
        self._is_openai = is_openai = (address.scheme, address.hostname) == (
            "https",
            "api.openai.com",
        )
        is_local = is_local_url(base_url)
        http = openai.DefaultHttpxClient(
            trust_env=not is_local,  # HTTP_PROXY and the like
            verify=ssl.create_default_context() if is_local else True,  # SSL_CERT_FILE still counts
            follow_redirects=False,  # which would take the prompt wherever the server says
            event_hooks={"request": [] if is_openai else [partial(_set_own_headers, key)]},
        )
        self.client = openai.OpenAI(
            base_url=self.url,
            default_query=dict(parse_qsl(address.query)),  # such as Azure's api-version
            api_key=key,
            timeout=timeout,
            max_retries=_RETRIES,
            http_client=http,
        )

    def only_model(self) -> str:
        with self.asking():
            listed = [*self._listed(is_needed=True)]
        if len(listed) != 1:
            offered = ", ".join(listed[:10]) or "no models"
            raise InputError(f"{self.url} offers {offered}. Name one with --model.")
        return listed[0]

    def describe(self, name: str, window: int | None) -> Profile:
        """Find the model's profile. A `window` holds if the server states no smaller."""
        with self.asking():
            listed = self._listed(is_needed=False)
            about = listed.get(name) or listed.get(f"{name}:latest") or {}
            if about.get("owned_by") == "llamacpp":
                about |= self._from_llama_cpp(about)
            elif self._own_route("api/version").get("version"):
                about |= self._from_ollama(name)
        windows = (str(about.get(field)) for field in _WINDOW_FIELDS)
        stated = next((int(tokens) for tokens in windows if tokens.isdecimal()), None)
        return Profile(
            window=min(filter(None, [window, stated]), default=_USUAL_WINDOW),
            parameters=about.get("parameters"),
            sees_images=about.get("sees_images", True),  # or else the server will say
        )

    def _listed(self, *, is_needed: bool) -> dict[str, dict[str, Any]]:
        try:
            return {model.id: model.to_dict(warnings=False) for model in self.client.models.list()}
        except (openai.APIStatusError, ValueError, TypeError, AttributeError):
            if is_needed:
                raise
            return {}  # not every service lists its models

    def _from_llama_cpp(self, listed: dict[str, Any]) -> dict[str, Any]:
        settings = self._own_route("props").get("default_generation_settings", {})
        parameters = (listed.get("meta") or {}).get("n_params")
        return {"context_length": settings.get("n_ctx"), "parameters": parameters}

    def _from_ollama(self, name: str) -> dict[str, Any]:
        shown = self._own_route("api/show", model=name)
        self._own_route("api/generate", model=name, stream=False)  # only a loaded one has a window
        running = {each.get("name"): each for each in self._own_route("api/ps").get("models", ())}
        loaded = running.get(name) or running.get(f"{name}:latest") or {}
        about = {
            "context_length": loaded.get("context_length"),
            "parameters": shown.get("model_info", {}).get("general.parameter_count"),
        }
        if able := shown.get("capabilities"):
            about["sees_images"] = "vision" in able
        return about

    def _own_route(self, route: str, **body: Any) -> dict[str, Any]:
        """Call a route beside `/v1`. It gives nothing where the server is of another kind."""
        if self._is_openai or not self.url.endswith("/v1"):
            return {}
        url, client = (
            f"{self.url.removesuffix('/v1')}/{route}",
            self.client.with_options(max_retries=0),
        )
        with suppress(openai.APIError, ValueError):
            reply = (
                client.post(url, cast_to=object, body=body)
                if body
                else client.get(url, cast_to=object)
            )
            return reply if isinstance(reply, dict) else {}
        return {}

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except HoldgazeError:
            raise
        except openai.APITimeoutError as error:
            raise HoldgazeError(
                f"{self.url} was silent for {self._timeout:g} s. Raise the remote_timeout setting."
            ) from error
        except openai.APIConnectionError as error:
            raise HoldgazeError(
                f"{self.url} can't be reached. Start the server, or correct the base URL."
            ) from error
        except openai.APIStatusError as error:
            body = error.body
            said = body.get("message") or body.get("detail") if isinstance(body, dict) else body
            reason = " ".join(str(said).split())[:200]
            refusal = f"{self.url} answered {error.status_code} ({reason})."
            if error.status_code in (401, 403):
                raise InputError(
                    f"{refusal} Set HOLDGAZE_REMOTE_KEY. A base_url in holdgaze.toml gets that "
                    "key only after: holdgaze allow"
                ) from error
            if error.response.has_redirect_location:
                raise InputError(
                    f"{self.url} redirects to {error.response.headers['location'][:200]!r}, which "
                    "is not followed. If you trust that server, make it the base URL."
                ) from error
            if error.status_code in (400, 404, 422):
                raise InputError(
                    f"{refusal} Check the base URL and --model, that the model takes any picture "
                    "that you gave, and the remote_window setting."
                ) from error
            raise HoldgazeError(f"{refusal} See the server's log, and try again.") from error
        except Exception as error:  # a stream that breaks raises the HTTP library's own errors
            raise HoldgazeError(
                f"The reply of {self.url} broke off ({first_line(error)}). See the server's log."
            ) from error


def _set_own_headers(key: str, request: Any) -> None:
    """Replace every header: the client fills them from OPENAI_ variables, meant for OpenAI."""
    request.headers.clear()
    request.headers["Host"] = request.url.netloc.decode()
    request.headers["Authorization"] = f"Bearer {key}"
    request.headers["User-Agent"] = "holdgaze"
    request.headers["Accept"] = "application/json"
    if request.content:
        request.headers["Content-Type"] = "application/json"
        request.headers["Content-Length"] = str(len(request.content))
