"""Enough of `ssl` for scripts that pass a context to `urllib`. Neo makes each connection, and always verifies it."""

OPENSSL_VERSION = "OpenSSL 3 (Neo makes the connections)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_TLS_CLIENT = 16


class SSLError(OSError):
    pass


class SSLCertVerificationError(SSLError, ValueError):
    pass


class SSLSocket:
    """There is never one. Modules such as `ftplib` only name it."""


class SSLContext:
    check_hostname = True
    verify_mode = CERT_REQUIRED

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def load_verify_locations(self, *_: object, **__: object) -> None:
        """The machine's own roots are used."""

    load_default_certs = load_verify_locations


CertificateError = SSLCertVerificationError
create_default_context = _create_default_https_context = _create_unverified_context = SSLContext
