import subprocess


def make_certificate(folder, name="server", passphrase=None):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
         "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2",
         *(["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]),
         "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
