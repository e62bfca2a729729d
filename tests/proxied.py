"""`docs/nginx.conf` on loopback, with a throw-away certificate, and a client that finds its names there."""

import re
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from crmguard_server.runtime import serving
from tests.support import ROOT, eventually

PORTS = {"read": 8702, "write": 8703, "desk": 8704}


class ToNginx(httpx2.HTTPTransport):
    """No name is ever looked up."""

    def __init__(self, port, certificate):
        super().__init__(verify=ssl.create_default_context(cafile=certificate))
        self._port = port

    def handle_request(self, request):
        url = request.url.copy_with(host="127.0.0.1", port=self._port)
        extensions = request.extensions | {"sni_hostname": request.url.host}
        routed = httpx2.Request(
            request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
        )
        return super().handle_request(routed)


@contextmanager
def nginx(folder, replicas):
    """Yields a function that makes a client. `replicas` has two addresses for each service."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "these tests need nginx"
    _write_certificate(folder)
    with serving.listen(0) as free:
        port = free.getsockname()[1]
    text = (ROOT / "docs" / "nginx.conf").read_text(encoding="utf-8").replace("listen 443", f"listen 127.0.0.1:{port}")
    for service, addresses in replicas.items():
        for number, address in enumerate(addresses, 1):
            text = text.replace(f"10.0.0.{number}:{PORTS[service]}", address)
    text = re.sub(r"/etc/crmguard|/var/lib/nginx|/run(?=/)", str(folder), text)
    assert set(re.findall(r"\b(?:listen|server) ([^\s{:;]+)", text)) == {"127.0.0.1"}
    (folder / "nginx.conf").write_text(text, encoding="utf-8")

    def client():
        mounts = {"https://": ToNginx(port, folder / "certificate.pem")}
        return httpx2.Client(mounts=mounts, trust_env=False, timeout=30)

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr", "-g", "daemon off;"]
    with subprocess.Popen(command) as process:
        try:
            eventually(listens)
            yield client
        finally:
            process.terminate()


def _write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=crmguard test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("*.example.com")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
