"""A certificate authority for the test hosts."""
import datetime
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text[:64])])


class Authority:
    """A second instance is an authority that nobody trusts."""

    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"Lab authority {x509.random_serial_number():x}")
        self._certificate = self._sign(self._name, self._key, x509.BasicConstraints(True, 0))
        self.pem = self._certificate.public_bytes(PEM).decode()

    def context(self, *names, expired=False):
        """A server's TLS context, with a certificate for these names."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName([x509.DNSName(name) for name in names])
        certificate = self._sign(_name(names[0]), key, alternatives, days=-1 if expired else 2)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile() as chain:
            chain.write(certificate.public_bytes(PEM))
            chain.write(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8,
                                          serialization.NoEncryption()))
            chain.flush()
            context.load_cert_chain(chain.name)
        return context

    def _sign(self, subject, key, extension, days=2):
        now = datetime.datetime.now(datetime.timezone.utc)
        return (x509.CertificateBuilder()
                .subject_name(subject)
                .issuer_name(self._name)
                .public_key(key.public_key())
                .serial_number(x509.random_serial_number())
                .not_valid_before(now - datetime.timedelta(days=2))
                .not_valid_after(now + datetime.timedelta(days=days))
                .add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
                .sign(self._key, hashes.SHA256()))
