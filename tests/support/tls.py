import subprocess


def make_certificate(folder, name="server", passphrase=None, names="IP:127.0.0.1"):
    """A self-signed certificate, and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
         "-subj", "/CN=test", "-addext", f"subjectAltName={names}", "-days", "2",
         *(["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]),
         "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
