"""Keyed digests. Without the key, a short value such as a tax id cannot be found by trying every one."""

import hmac


class Keys:
    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    def digest(self, purpose: str, value: str | bytes) -> str:
        """128 bits, in hex. Digests made for different purposes cannot be matched against each other."""
        data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
        return hmac.digest(self._secret, purpose.encode() + b"\0" + data, "sha256")[:16].hex()
