"""Sends the requests of `urllib`, `requests` and `httpx` through Neo, since a guest has no sockets."""

import io
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, urlsplit

from neo import _host

Headers = list[tuple[str, str]]

# Neo sets these itself, and refuses a request that has one.
TRANSPORT_HEADERS = {"connection", "content-length", "host", "keep-alive", "transfer-encoding", "upgrade"}
WRITE_BYTES = 4096
READ_BYTES = 1 << 20


def exchange(
    method: str, url: str, headers: Iterable[tuple[Any, Any]], body: Any, timeout: object
) -> tuple[int, Headers, bytes]:
    """One request, with no redirect followed. Raises `OSError`."""
    if bridge := _host.bridge():
        fields = [(_raw(name).decode(), _raw(value).decode("latin-1")) for name, value in headers]
        exchanged: tuple[int, Headers, bytes] = bridge.exchange(method, url, fields, _whole(body), timeout)
        return exchanged
    wit = _host.interface("wasi_http_types")
    try:
        response = _send(wit, method, url, headers, _whole(body), timeout)
        received = [(name, value.decode("latin-1")) for name, value in response.headers().entries()]
        return response.status(), received, _read(response)
    except _host.error_type() as error:
        cause = error.value
    if isinstance(cause, wit.ErrorCode_HttpResponseTimeout):
        raise TimeoutError(f"{method} {url} timed out")
    if isinstance(cause, wit.ErrorCode_HttpRequestDenied):
        raise PermissionError(f"{method} {url} was denied")
    why = cause.value if isinstance(cause, wit.ErrorCode_InternalError) else cause or "the request is not valid"
    raise ConnectionError(f"{method} {url} failed: {why}")


def _whole(body: Any) -> bytes:
    if hasattr(body, "read"):
        body = body.read()
    pieces = [body] if isinstance(body, str | bytes | bytearray | memoryview) else body or []
    return b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)


def _raw(text: object) -> bytes:
    return text if isinstance(text, bytes) else str(text).encode("latin-1")


def _send(wit: Any, method: str, url: str, headers: Iterable[tuple[Any, Any]], body: bytes, timeout: object) -> Any:
    fields = [(_raw(name).decode().lower(), _raw(value)) for name, value in headers]
    fields = [field for field in fields if field[0] not in TRANSPORT_HEADERS]
    if body:
        fields.append(("content-length", _raw(len(body))))
    parts = urlsplit(url)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    request = wit.OutgoingRequest(wit.Fields.from_list(fields))
    request.set_method(wit.Method_Other(method))
    request.set_scheme(wit.Scheme_Http() if parts.scheme == "http" else wit.Scheme_Https())
    request.set_authority(parts.netloc.rpartition("@")[2])
    request.set_path_with_query(quote(target, safe="!#$%&'()*+,/:;=?@[]~"))
    options = wit.RequestOptions()
    if isinstance(timeout, int | float):
        options.set_first_byte_timeout(min(round(timeout * 1e9), 2**63))

    outgoing = request.body()
    with _host.interface("outgoing_handler").handle(request, options) as pending:
        try:
            with outgoing.write() as stream:
                for start in range(0, len(body), WRITE_BYTES):
                    stream.blocking_write_and_flush(body[start : start + WRITE_BYTES])
            wit.OutgoingBody.finish(outgoing, None)
        except _host.error_type():
            # A refused request closes its body, and the response says why.
            pass
        with pending.subscribe() as ready:
            ready.block()
        outcome = pending.get().value
    if isinstance(outcome, _host.error_type()):
        raise outcome
    return outcome.value


def _read(response: Any) -> bytes:
    pieces = []
    with response.consume() as incoming, incoming.stream() as stream:
        try:
            while True:
                pieces.append(stream.blocking_read(READ_BYTES))
        except _host.error_type() as error:
            if not isinstance(error.value, _host.interface("streams").StreamError_Closed):
                raise ConnectionError("the connection broke before the response ended") from None
    return b"".join(pieces)


def _as_http_client_response(method: str, status: int, headers: Headers, body: bytes) -> Any:
    import http.client

    lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, '')}"]
    lines += [f"{name}: {value}" for name, value in headers if name != "transfer-encoding"]
    wire = "\r\n".join([*lines, "", ""]).encode("latin-1") + body
    socket: Any = type("Socket", (), {"makefile": lambda *_: io.BufferedReader(io.BytesIO(wire))})()
    response = http.client.HTTPResponse(socket, method=method)
    response.begin()
    return response


def adapt_urllib(module: Any) -> None:
    def open_url(_: object, request: Any) -> Any:
        method, url = request.get_method(), request.full_url
        try:
            answer = exchange(method, url, request.header_items(), request.data, request.timeout)
        except OSError as error:
            raise module.URLError(error) from None
        response = _as_http_client_response(method, *answer)
        response.url, response.msg = url, response.reason
        return response

    # Without `ssl` there is no handler for HTTPS, so this one takes both.
    handler = module.HTTPHandler
    handler.http_open = handler.https_open = open_url
    handler.https_request = handler.http_request


def adapt_requests(module: Any) -> None:
    def send(adapter: Any, request: Any, timeout: Any = None, **_: object) -> Any:
        seconds = timeout[-1] if isinstance(timeout, tuple) else timeout
        try:
            status, headers, body = exchange(
                request.method, request.url, request.headers.items(), request.body, seconds
            )
        except OSError as error:
            kind = module.ReadTimeout if isinstance(error, TimeoutError) else module.ConnectionError
            raise kind(error, request=request) from None
        original = _as_http_client_response(request.method, status, headers, body)
        response = module.urllib3.HTTPResponse(
            original,
            original.getheaders(),
            status,
            reason=original.reason,
            preload_content=False,
            decode_content=False,
            original_response=original,
            request_method=request.method,
        )
        return adapter.build_response(request, response)

    module.adapters.HTTPAdapter.send = send
    # It would look for that file in the workspace.
    module.sessions.get_netrc_auth = lambda *_: None


def adapt_httpx(module: Any) -> None:
    def answer(request: Any) -> Any:
        timeout = request.extensions.get("timeout", {}).get("read")
        try:
            status, headers, body = exchange(
                request.method, str(request.url), request.headers.raw, request.content, timeout
            )
        except OSError as error:
            kind = module.ReadTimeout if isinstance(error, TimeoutError) else module.ConnectError
            raise kind(str(error), request=request) from None
        raw = [(name.encode(), value.encode("latin-1")) for name, value in headers]
        return module.Response(status, headers=raw, stream=module.ByteStream(body))

    def transport(*_: object, **__: object) -> Any:
        """httpx's name for a transport that hands each request to a function."""
        return module.MockTransport(answer)

    for owner in (module, module._client):
        owner.HTTPTransport = owner.AsyncHTTPTransport = transport
