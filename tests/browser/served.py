"""The files that a hub serves for its pages."""
import urllib.error

from support.programs import OPENER, REPOSITORY


def served_files(hub):
    """Their bytes by name, uncompressed: all of web/ that the hub has, and what it generates."""
    files = {}
    for name in ["catalogue.js", *(file.name for file in (REPOSITORY / "web").rglob("*.*"))]:
        try:
            with OPENER.open(f"{hub.url}/web/{name}") as reply:
                assert "Content-Encoding" not in reply.headers
                files[name] = reply.read()
        except urllib.error.HTTPError as error:
            assert error.code == 404, name
    return files
