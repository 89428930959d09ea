import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ssl_height_fusion.analysis.paper import dataset
from ssl_height_fusion.core.errors import HeightFusionError

CONTENT = b"a flight"


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A loopback server in the place of the author's repository, and an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(served.status)
            self.end_headers()
            self.wfile.write(served.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.status, served.content = 0, 200, CONTENT
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(dataset, "URL", f"http://127.0.0.1:{served.server_port}/data.mat")
        monkeypatch.setattr(dataset, "SHA256", hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def test_downloads_once_then_uses_the_cache(server):
    assert dataset.cached_ardrone() is None
    assert dataset.fetch_ardrone().read_bytes() == CONTENT
    assert dataset.fetch_ardrone() == dataset.cached_ardrone()
    assert server.requests == 1


def test_a_damaged_cache_is_downloaded_again():
    dataset.fetch_ardrone().write_bytes(b"damaged")
    assert dataset.cached_ardrone() is None
    assert dataset.fetch_ardrone().read_bytes() == CONTENT


@pytest.mark.parametrize(("status", "cause"), [(200, "wrong SHA-256"), (404, "failed")])
def test_a_bad_download_is_not_kept(server, tmp_path, status, cause):
    server.status, server.content = status, b"something else"
    with pytest.raises(HeightFusionError, match=cause):
        dataset.fetch_ardrone()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_without_a_network_it_names_the_url_and_the_option(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/data.mat"
        monkeypatch.setattr(dataset, "URL", url)
        with pytest.raises(HeightFusionError, match=f"{url}.*--from FILE"):
            dataset.fetch_ardrone()


def test_a_local_copy_is_checked_and_cached(server, tmp_path):
    copy = tmp_path / "download (1)"
    with pytest.raises(HeightFusionError, match="not a file"):
        dataset.fetch_ardrone(copy)
    copy.write_bytes(b"<html>")
    with pytest.raises(HeightFusionError, match="wrong SHA-256"):
        dataset.fetch_ardrone(copy)
    copy.write_bytes(CONTENT)
    assert dataset.fetch_ardrone(copy) == dataset.cached_ardrone()
    assert server.requests == 0
