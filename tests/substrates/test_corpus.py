import codecs
import errno
import hashlib
import io
import os
import re
import socket
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.texts import generated
from substrates import corpus, prose

WHOLE = b" " + generated(150_000, words=500)
START = WHOLE[:100_000]


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("text8", text)
    return file.getvalue()


def damaged(data):
    return data[:5000] + bytes([data[5000] ^ 1]) + data[5001:]


def cached_files():
    return [path for path in Path(os.environ["CLAIMCUBE_CACHE"]).rglob("*") if path.is_file()]


@pytest.fixture
def small_text8(monkeypatch):
    monkeypatch.setattr(corpus, "TEXT8_LENGTH", len(START))
    monkeypatch.setattr(corpus, "TEXT8_SHA256", hashlib.sha256(START).hexdigest())


@pytest.fixture
def supply(small_text8, tmp_path, monkeypatch):
    path = tmp_path / "mon té xt8"
    monkeypatch.setenv("CLAIMCUBE_TEXT8", str(path))
    return path


@pytest.fixture
def replies(small_text8, monkeypatch):
    """A mirror on loopback. Each request takes one reply: a body, "half", "stall" or a status."""
    queue = []
    finished = threading.Event()

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = queue.pop(0)
            if isinstance(reply, int):
                return self.send_error(reply)
            body = reply if isinstance(reply, bytes) else WHOLE
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if body is reply else body[:50_000])
            if reply == "stall":
                finished.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("CLAIMCUBE_TEXT8_URL", f"http://127.0.0.1:{server.server_port}/a.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield queue
        finished.set()
        server.shutdown()


def test_the_real_text_has_the_pinned_checksum_and_is_already_reduced(text8, monkeypatch):
    monkeypatch.setenv("CLAIMCUBE_TEXT8", str(text8))
    text = corpus.text8().read_bytes()
    assert len(text) == 12_000_000
    assert corpus.reduced(corpus.text8()).read_bytes() == text


@pytest.mark.parametrize(
    "content",
    [START, WHOLE, zipped(WHOLE), codecs.BOM_UTF8 + START + b"\r\n"],
    ids=["exact", "longer", "zip", "bom"],
)
def test_every_form_of_text8_gives_the_same_file(supply, content):
    supply.write_bytes(content)
    assert corpus.text8().read_bytes() == START
    assert corpus.text8().parent == Path(os.environ["CLAIMCUBE_CACHE"], "corpus")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "too short: it has 0 "),
        (START[:-1], "too short: it has 99,999 "),
        (damaged(WHOLE), "checksum"),
        (zipped(damaged(WHOLE)), "checksum"),
        (zipped(WHOLE)[:-100], "damaged zip"),
    ],
    ids=["missing", "empty", "short", "wrong", "wrong-zip", "cut-zip"],
)
def test_a_bad_file_is_refused_even_when_the_cache_holds_text8(supply, content, cause):
    supply.write_bytes(WHOLE)
    corpus.text8()
    supply.unlink()
    if content is not None:
        supply.write_bytes(content)
    with pytest.raises(ValueError, match=f"CLAIMCUBE_TEXT8 names .*xt8, .*{cause}"):
        corpus.text8()


def test_a_damaged_copy_of_a_supplied_text_is_mended(supply):
    supply.write_bytes(WHOLE)
    corpus.text8().write_bytes(damaged(START))
    assert corpus.text8().read_bytes() == START


@pytest.mark.parametrize("body", [zipped(WHOLE), WHOLE], ids=["zip", "text"])
def test_text8_is_downloaded_once_and_again_when_damaged(replies, body, capsys):
    replies += [body, body]
    assert corpus.text8().read_bytes() == corpus.text8().read_bytes() == START
    assert len(replies) == 1
    corpus.text8().write_bytes(damaged(START))
    assert corpus.text8().read_bytes() == START
    assert not replies
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("first", ["half", damaged(zipped(WHOLE))], ids=["half", "damaged"])
def test_a_broken_download_is_fetched_again(replies, first):
    replies += [first, zipped(WHOLE)]
    assert corpus.text8().read_bytes() == START


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ([404], "404"),
        (["half", "half"], "IncompleteRead"),
        (["stall", "stall"], "nothing arrived"),
        ([zipped(damaged(WHOLE))] * 2, "checksum"),
    ],
    ids=["missing", "half", "stall", "wrong"],
)
def test_a_failed_download_says_why_and_keeps_nothing(replies, sent, cause, monkeypatch):
    if "stall" in sent:
        monkeypatch.setattr(corpus, "PATIENCE", 0.3)
    replies += sent
    with pytest.raises(OSError, match=f"{cause}.*Set CLAIMCUBE_TEXT8 "):
        corpus.text8()
    assert not cached_files()


def test_a_refused_connection_is_reported_in_plain_words(monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}/"
        monkeypatch.setenv("CLAIMCUBE_TEXT8_URL", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(OSError, match=f"from {url}: Connection refused. Set"):
            corpus.text8()


def test_a_name_lookup_that_hangs_is_given_up(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: released.wait(20) and [])
    monkeypatch.setattr(corpus, "PATIENCE", 0.2)
    began = time.monotonic()
    with pytest.raises(OSError, match="nothing arrived"):
        corpus.text8()
    released.set()
    assert time.monotonic() - began < 10


def test_runs_that_share_a_cache_each_read_the_whole_text(supply):
    supply.write_bytes(WHOLE)

    def rewrite_then_read(_):
        corpus._write(corpus.text8(), START)
        return corpus.text8().read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(rewrite_then_read, range(100))) == {START}
    assert len(cached_files()) == 1


def test_a_full_cache_is_named_and_left_clean(supply, monkeypatch):
    def fill(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    supply.write_bytes(WHOLE)
    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(OSError, match=r"cache folder .*corpus: No space.*--cache"):
        corpus.text8()
    assert not cached_files()


def test_the_cache_defaults_to_the_users_folder(supply, monkeypatch, tmp_path):
    supply.write_bytes(WHOLE)
    monkeypatch.delenv("CLAIMCUBE_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    assert corpus.text8().parent == tmp_path / "claimcube" / "corpus"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffOne,\r\ntwo!\r\n", "one two "),
        (" it's 1984 [@`{] ok", " it s ok"),
        ("Crème BRÛLÉE, cre\u0300me", "creme brulee creme"),
        ("Straße Æsir ǣ Łódź İzmir œuf ﬁn", "strasse aesir ae lodz izmir oeuf fin"),
        ("hy\u00adphen a\u00a0b c—d 5™ e世界f", "hyphen a b c d e f"),
    ],
)
def test_a_users_text_is_reduced(tmp_path, text, expected):
    path = tmp_path / "un té xte.txt"
    path.write_bytes(text.encode())
    assert corpus.reduced(path).read_text() == expected


@given(st.text(st.sampled_from("aZ ,\né\u0301ß世") | st.characters(codec="utf-8")))
def test_reducing_is_clean_final_and_blind_to_chunks(text):
    whole = prose.reduce(text)
    assert re.fullmatch(b"[a-z ]*", whole)
    assert b"  " not in whole
    assert prose.reduce(whole.decode()) == whole
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prose, "_CHUNK", 3)
        assert prose.reduce(text) == whole


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("café au lait".encode("latin-1"), "not UTF-8 text: byte 3 is 0xe9"),
        ("words".encode("utf-16-le"), "not UTF-8"),
        (b"", "no letters"),
        ("12, 世界".encode(), "no letters"),
    ],
)
def test_what_is_no_text_is_refused(tmp_path, content, cause):
    path = tmp_path / "mine.txt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=f"mine.txt.*{cause}"):
        corpus.reduced(path)


def test_a_reduced_text_follows_content_and_survives_damage(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("One")
    first, before = corpus.reduced(path), path.stat()
    path.write_text("Two")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (first.read_text(), corpus.reduced(path).read_text()) == ("one", "two")
    corpus.reduced(path).write_text("six")
    assert corpus.reduced(path).read_text() == "two"


def test_the_stand_in_is_long_enough_clean_and_built_once(monkeypatch):
    path = corpus.docstrings()
    text = path.read_bytes()
    assert len(text) > 7_100_000
    assert prose.reduce(text.decode()) == text
    monkeypatch.delattr(prose, "docstrings")
    assert corpus.docstrings() == path


def test_docstrings_lose_examples_repeats_code_and_tests(tmp_path, monkeypatch):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "a.py").write_text('"""A test."""')
    (tmp_path / "a.py").write_text(
        '"""Sum it.\n\nLike so:\n>>> add(x)\nnone\n\nSum  it!\n\nThe end."""\nraise SystemExit'
    )
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(tmp_path))
    assert prose.docstrings([]) == b"sum it like so the end"


def test_warm_calls_import_nothing_heavy(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("Some words")
    corpus.reduced(path)
    script = (
        "import sys; from substrates import corpus; corpus.reduced(sys.argv[1]);"
        "print({'numpy', 'numba', 'pooch', 'claimcube'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"set()"
