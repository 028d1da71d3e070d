import gzip
import io

import polars as pl
import pytest

from tests.reading import read, refusal

S = {"s": "number"}


@pytest.fixture
def folder(s3_server, request):
    return f"s3://{s3_server.bucket}/{request.node.name}"


def test_file_folder_glob_and_rerun(s3_server, folder):
    parquet = io.BytesIO()
    pl.DataFrame({"s": [3]}).write_parquet(parquet)
    objects = {
        "1 [a].csv": b"k;s\na;1,5\n",
        "2.csv.gz": gzip.compress(b"k,s\na,2\n"),
        "more/3.parquet": parquet.getvalue(),
        ".hidden.csv": b"not data",
    }
    for name, content in objects.items():
        s3_server.files.pipe_file(f"{folder}/{name}", content)
    assert read(f"{folder}/1 [a].csv", S)["s"] == [1.5]
    assert read(f"{folder}/*.csv*", S)["s"] == [1.5, 2]
    assert read(f"{folder}/", S)["s"] == [1.5, 2, 3]
    s3_server.files.pipe_file(f"{folder}/1 [a].csv", b"k;s\na;9,5\n")
    outcome = read(folder, S)
    assert outcome["s"] == [9.5, 2, 3]
    assert outcome.sources["reused"].to_list() == [False, True, True]


def test_messages(s3_server, folder):
    s3_server.files.pipe_file(f"{folder}/a.csv", b"k,s\n\na,high\n")
    assert f"{folder}/a.csv, line 3, column 's'" in refusal(read, folder, S)
    assert f"{folder}/b.csv" in refusal(read, f"{folder}/b.csv", S)
    assert "no-such-bucket" in refusal(read, "s3://no-such-bucket/a.csv", S)


def test_secret_key_from_a_block(s3_server, folder, monkeypatch):
    s3_server.files.pipe_file(f"{folder}/a.csv", b"k,s\na,1\n")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the-wrong-secret")
    for source in (folder, f"{folder}/a.csv", f"{folder}/*.csv"):
        message = refusal(read, source, S)
        assert "was refused" in message and "the-wrong-secret" not in message
    secrets = {"store": s3_server.secret}
    assert read(folder, S, password_secret="store", secrets=secrets)["s"] == [1]


def test_other_schemes_are_refused():
    assert "cannot read ftp://" in refusal(read, "ftp://127.0.0.1/a.csv", S)
