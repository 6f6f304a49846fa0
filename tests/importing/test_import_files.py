"""Encodings, damage, limits and the two commands."""

import json
import zipfile

import pytest

from chat_files import chatgpt, plain, saved, texts
from earmark.cli.main import main
from earmark.errors import FormatError, StorageError, UsageError
from earmark.transfer.formats.sources import MAX_BYTES
from earmark.transfer.formats.stream import CONVERSATION


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encoding_and_line_ends_make_no_difference(user, tmp_path, encoding):
    path, messages = tmp_path / "s.jsonl", plain("Crème brûlée 🍮", "你好")
    lines = "\r\n\r\n".join(["", *(json.dumps(each, ensure_ascii=False) for each in messages), ""])
    path.write_bytes(lines.encode(encoding))
    user.import_file(path)
    assert texts(user) == {"s": ["Crème brûlée 🍮", "你好"]}
    assert user.import_file(saved(tmp_path / "s.json", messages)).unchanged == 1


def test_escapes_survive_chunk_boundaries_and_half_a_pair_is_replaced(user, tmp_path):
    said = '🍮"\\ud83d.' * 30_001 + "7" * 5000
    user.import_file(saved(tmp_path / "s.json", plain(said, "a\ud83d b\udc00 \0")))
    assert texts(user) == {"s": [said, "a\ufffd b\ufffd \0"]}


def test_a_message_with_an_unknown_role_is_reported(user, tmp_path):
    report = user.import_file(saved(tmp_path / "s.json", [{"role": "narrator", "content": "x"}, *plain("Hi")]))
    assert report.messages == 1 and report.skipped[0].reason.startswith("1 of its messages, whose role")


def test_odd_titles_and_times_do_no_harm(user, tmp_path):
    chat = chatgpt("Hello", title="\0" + "é" * 999, create_time=1e30, weight=10**40)
    chat["mapping"]["m0"]["message"]["create_time"] = "soon"
    user.import_file(saved(tmp_path / "c.json", [chat, chat | {"id": "2"}]))
    assert list(texts(user).values()) == [["Hello"], ["Hello"]]


def test_a_truncated_file_names_the_place_and_keeps_only_whole_conversations(user, tmp_path):
    path = saved(tmp_path / "c.json", [chatgpt("one", id="1"), chatgpt("two", "three", id="2")])
    whole = path.read_text()
    path.write_text(part := whole[: whole.index("three")])
    line = part.count("\n") + 1
    with pytest.raises(FormatError, match=rf"c\.json, item 2, line {line}: .*truncated.*imported: 1"):
        user.import_file(path)
    assert texts(user) == {"Birds": ["one"]}
    path.write_text(whole)
    assert user.import_file(path).messages == 2


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "empty or truncated"),
        (b'{"role": "user", "content": "a"}\n{"role": "us', "line 2: .*truncated"),
        (b'{"role": "user", "content": "a"}\n\noops\n', "line 3: this is not valid JSON"),
        (b'[\n{"role": "user", "content": "caf\xe9"}]', "line 2: this is not UTF-8"),
        (b'{"name": "a package"}', "not an Earmark, ChatGPT or Claude.ai export"),
        (b'{"conversations": [{"from": "human"}]}', "not an Earmark"),
        (b'[{"earmark": 1, "threads": [{}]}]', "must be one object"),
        (b"[" + b"1," * 100_000, "not an Earmark"),
        (b"[" * 100_000, "nested over the limit"),
        (b"[" + b"1" * 5000 + b"]", "2,000 digits"),
        (b"[1e99999999999999999999999]", "not valid JSON"),
        (b"PK\x03\x04 cut short", "truncated or damaged zip"),
    ],
    ids=range(12),
)
def test_bad_files_are_refused_and_add_nothing(user, tmp_path, content, problem):
    (path := tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(FormatError, match=rf"bad\.json.*{problem}"):
        user.import_file(path)
    assert not user.threads()


def test_a_damaged_file_does_not_keep_the_others_out(user, tmp_path):
    (tmp_path / "a.json").write_text("[{")
    saved(tmp_path / "b.json", plain("Kept"))
    with pytest.raises(FormatError, match=r"a\.json.*imported: 1"):
        user.import_file(tmp_path)
    assert texts(user) == {"b": ["Kept"]}


def test_limits_on_size(user, tmp_path):
    with (path := tmp_path / "big.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(FormatError, match="limit of 8 GiB"):
        user.import_file(path)
    path.write_bytes(b'[{"role": "user", "content": "' + b"a" * CONVERSATION.size)
    with pytest.raises(FormatError, match="limit of 64 MiB"):
        user.import_file(path)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "conversations.json")
    with pytest.raises(FormatError, match="expands over the limit"):
        user.import_file(tmp_path / "big.zip")
    path.write_bytes(b"[[" + b"0," * CONVERSATION.values + b"0]]")
    with pytest.raises(FormatError, match="limit of 2,000,000 values"):
        user.import_file(path)


def test_wrong_paths(user, tmp_path):
    with pytest.raises(StorageError, match="no file or folder"):
        user.import_file(tmp_path / "missing.json")
    with pytest.raises(FormatError, match=r"holds no \.json"):
        user.import_file(tmp_path)
    with pytest.raises(UsageError, match="part of the open database"):
        user.import_file(tmp_path / "memory.db")


def test_the_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "c.json", [chatgpt("I live in Évora.", "Lovely."), chatgpt(id="empty")])
    assert main(["import", "c.json", "--learn", "--no-embed", "--db", "a.db"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "Imported 2 messages: 1 new thread, 0 updated, 0 already here.",
        "Skipped c.json, item 2: no messages.",
        "Learned 1 fact.",
    ]
    assert main(["export", "--db", "a.db"]) == main(["export", "all.json", "--db", "a.db"]) == 0
    assert capsys.readouterr().out == (tmp_path / "all.json").read_text(encoding="utf-8")
    assert main(["export", "--thread", "Birds", "--format", "markdown", "--db", "a.db"]) == 0
    assert "> I live in Évora." in capsys.readouterr().out
    assert main(["export", "--thread", "Fish", "--db", "a.db"]) == 1
    assert "no thread named 'Fish'" in capsys.readouterr().err
