"""Keyed digests, and encryption. Proposals and changes need it: they share a file with the log, but hold values."""

from hashlib import blake2b

from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESSIV


class Keys:
    def __init__(self, digest_key: str, sealing_key: str | None = None) -> None:
        self._secret = blake2b(digest_key.encode()).digest()
        self._sealing = Fernet(sealing_key) if sealing_key else None
        self.cursors = AESSIV(blake2b(b"cursor", key=self._secret, digest_size=32).digest())

    @property
    def sealing(self) -> Fernet:
        assert self._sealing, "only the write server and the desk have this key"
        return self._sealing

    def digest(self, purpose: str, value: str | bytes) -> str:
        """128 bits, in hex. Without the key, a short value such as a tax id cannot be found by trying every one."""
        data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
        return blake2b(purpose.encode() + b"\0" + data, key=self._secret, digest_size=16).hexdigest()
