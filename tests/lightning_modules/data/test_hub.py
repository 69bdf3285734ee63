"""The Hub path, against a stand-in on loopback.

The client reads its address and cache folders on import, so it runs in a process of its own.
"""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MAIN, OLD = "a" * 40, "b" * 40
SPLITS = ("train", "validation", "test")
CLIENT = """
import json, sys, pathlib
from lightning_modules.data import config, corpus, hub, text_benchmarks
hub._PROBE_SECONDS, hub._PAUSES = 2, (0, 0, 0)
for line in sys.stdin:
    try:
        keys, cache = json.loads(line), pathlib.Path("cache")
        if "benchmark" in keys:
            benchmark = config.BenchmarkConfig(hub=keys["hub"], **keys["benchmark"])
            found = text_benchmarks.prepare_benchmark(benchmark, None, cache)
            answer = found.questions() if "quiz" in keys["hub"] else [*found.stretches("test")]
        else:
            found = corpus.prepare_corpus(corpus.DataConfig(**keys), cache)
            answer = {"label": found.label} | {split: found.pairs(split) for split in found.sizes}
    except corpus.InputError as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), flush=True)
"""


def nested_repo(word):
    def parquet(text):
        file = io.BytesIO()
        rows = [{"translation": {"de": f"de {text}", "en": f"en {text}"}}]
        pq.write_table(pa.Table.from_pylist(rows), file)
        return file.getvalue()

    card = "---\nconfigs:\n" + "".join(
        f"- config_name: {config}\n  data_files:\n"
        + "".join(f"  - split: {split}\n    path: {config}/{split}-*\n" for split in SPLITS)
        for config in ("de-en", "fr-en")
    )
    return {
        "README.md": (card + "---\n").encode(),
        "de-en/train-00000-of-00002.parquet": parquet(f"{word} 1"),
        "de-en/train-00001-of-00002.parquet": parquet(f"{word} 2"),
        "de-en/validation-00000-of-00001.parquet": parquet("valid"),
        "de-en/test-00000-of-00001.parquet": parquet("test"),
    }


FLAT = {"README.md": b"# Captions\n"} | {
    f"{name}.jsonl": json.dumps({"en": f"en  {name}", "de": f"de {name}"}).encode()
    for name in ("train", "val", "test")
}
QUIZ = {"README.md": b"# Quiz\n"} | {
    f"{name}.jsonl": json.dumps({"question": name, "choices": ["a", "b"], "answer": 0}).encode()
    for name in ("train", "val")
}
REPOS = {
    "lab/quiz": {MAIN: QUIZ},
    "lab/captions": {MAIN: FLAT},
    "lab/news": {MAIN: nested_repo("new"), OLD: nested_repo("old")},
    "lab/busy": {MAIN: FLAT},
    "lab/slow": {MAIN: FLAT},
    "lab/words": {MAIN: {"README.md": b"# Words\n", "train.csv": b"en,de\nzero,null\none,eins\n"}},
    "wmt/wmt14": {MAIN: nested_repo("wmt")},
    "lab/script": {MAIN: {"README.md": b"# Talks\n", "script.py": b"raise SystemExit"}},
}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append((path, self.headers.get("User-Agent", "")))
        if self.server.troubles and path.startswith(self.server.troubles[0][0]):
            if (trouble := self.server.troubles.pop(0)[1]) == 429:
                return self.answer(429, b"", {"Retry-After": "0"})
            time.sleep(trouble)
        if self.server.mode != "up":
            time.sleep(3 * (self.server.mode == "silent"))
            return None
        match = re.fullmatch(r"(?:/api)?/datasets/(\w+/\w+)(?:/([\w-]+)/(\w+)/?(.*))?", path)
        if not match or match[1] not in REPOS:
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        repo, action, revision, name = match.groups()
        commit = {None: MAIN, "main": MAIN, "v1": OLD}.get(revision, revision)
        if commit not in REPOS[repo]:
            return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        files, headers = REPOS[repo][commit], {"X-Repo-Commit": commit}
        if action in (None, "revision"):
            return self.answer(200, json.dumps({"id": repo, "sha": commit}).encode(), headers)
        if action == "resolve" and name in files:
            headers["ETag"] = hashlib.sha1(files[name]).hexdigest()
            return self.answer(200, files[name], headers)
        entries = [
            {"type": "file", "path": file, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for file, data in files.items()
        ] + [{"type": "directory", "path": "de-en", "oid": "0"}] * (
            repo in ("lab/news", "wmt/wmt14")
        )
        if action == "paths-info":
            body = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
            found = [entry for entry in entries if f"paths={entry['path']}&" in body + "&"]
            return self.answer(200, json.dumps(found).encode(), headers)
        if "recursive=true" in self.path.lower():
            found = [entry for entry in entries if entry["path"].startswith(name)]
        else:
            found = [entry for entry in entries if entry["path"].rpartition("/")[0] == name]
        if action == "tree" and found:
            return self.answer(200, json.dumps(found).encode(), headers)
        return self.answer(404, b"", headers | {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_POST = do_GET

    def do_CONNECT(self):
        self.server.requests.append((f"another host: {self.path}", ""))

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        """Keeps the test's output clean."""


@pytest.fixture(scope="module")
def running_hub(tmp_path_factory):
    home = tmp_path_factory.mktemp("hub")
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.requests, server.errors = [], home / "stderr"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HF_") and "proxy" not in name.lower()
    }
    # As the proxy, the stand-in also receives whatever is meant for any other host.
    env |= {"HF_ENDPOINT": address, "ALL_PROXY": address, "NO_PROXY": "127.0.0.1"}
    env |= {"HF_HOME": str(home), "HF_HUB_ETAG_TIMEOUT": "100000"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        server.errors.open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-c", CLIENT], cwd=home, env=env, stderr=errors, **pipes
        ) as client,
    ):

        def load(hub, languages="en-de", **settings):
            print(json.dumps({"hub": hub, "languages": languages, **settings}), file=client.stdin)
            client.stdin.flush()
            return json.loads(client.stdout.readline() or pytest.fail(server.errors.read_text()))

        server.load = load
        yield server
        client.kill()
    server.shutdown()
    server.server_close()


@pytest.fixture
def hub(running_hub):
    running_hub.mode, running_hub.troubles = "up", []
    return running_hub


def test_flat_rows_come_and_nothing_phones_home(hub):
    assert hub.load("lab/captions") == {
        "label": "captions en-de",
        "train": [["en train", "de train"]],
        "valid": [["en val", "de val"]],
        "test": [["en test", "de test"]],
    }
    assert [path for path, _ in hub.requests if "/datasets/lab/" not in path] == []
    assert not any("agent/" in agent for _, agent in hub.requests)


def test_nested_rows_read_in_either_direction(hub):
    assert hub.load("lab/news", config="de-en")["train"] == [
        ["en new 1", "de new 1"],
        ["en new 2", "de new 2"],
    ]
    assert hub.load("lab/news", "de-en", config="de-en")["valid"] == [["de valid", "en valid"]]


def test_a_benchmark_is_one_split_of_questions_or_of_text(hub):
    assert hub.load("lab/quiz", benchmark={}) == [["val", ["a", "b"], 0, ""]]
    assert hub.load("lab/quiz", benchmark={"split": "train"})[0][0] == "train"
    assert "train, validation" in hub.load("lab/quiz", benchmark={"split": "test"})["error"]
    assert hub.load("lab/captions", benchmark={"column": "de"}) == ["de test\n"]


def test_wmt14_needs_no_config_in_either_direction(hub):
    assert hub.load("wmt/wmt14", "en-de")["test"] == [["en test", "de test"]]
    assert hub.load("wmt/wmt14", "de-en")["test"] == [["de test", "en test"]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"hub": "lab/absent"}, "doesn't exist"),
        ({"hub": "../corpus"}, "--data"),
        ({"hub": "lab/script"}, "scripts are no longer supported"),
        ({"hub": "lab/words"}, "text such as NA"),
        ({"hub": "lab/news"}, "fr-en"),
        ({"hub": "lab/news", "config": "en-de"}, "de-en"),
        ({"hub": "lab/news", "config": "de-en", "languages": None}, "--languages"),
        ({"hub": "lab/captions", "revision": "v9"}, "v9"),
        ({"hub": "lab/captions", "languages": "en-fr"}, "expected en and fr"),
    ],
)
def test_a_mistake_is_explained(hub, settings, words):
    assert words in hub.load(**settings)["error"]


@pytest.mark.parametrize("mode", ["dropping", "silent"])
def test_out_of_reach_fails_within_seconds(hub, mode):
    hub.load("lab/absent")  # the imports are not what is timed
    hub.mode, start = mode, time.monotonic()
    message = hub.load("lab/unseen")["error"]
    assert time.monotonic() - start < 10
    assert "out of reach" in message and "--data" in message


def test_a_download_works_offline_but_never_as_another_revision(hub):
    flat = hub.load("lab/captions")
    new = hub.load("lab/news", config="de-en")
    old = hub.load("lab/news", config="de-en", revision="v1")
    assert old["train"][0] == ["en old 1", "de old 1"]
    hub.mode = "dropping"
    assert hub.load("lab/captions") == flat
    assert hub.load("lab/news", config="de-en", revision="v1") == old
    assert hub.load("lab/news", config="de-en") == new
    assert "out of reach" in hub.load("lab/news", config="de-en", revision="c" * 40)["error"]


def test_a_busy_or_slow_hub_is_asked_again(hub):
    hub.troubles = [("/api", 429), ("/api", 0), ("/api", 429)]
    assert hub.load("lab/busy")["test"] == [["en test", "de test"]] and not hub.troubles
    hub.troubles = [("/api", 0), ("/api", 2.5)]
    assert hub.load("lab/slow")["test"] == [["en test", "de test"]]
