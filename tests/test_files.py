import os
import resource
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktwice.errors import AskTwiceError
from asktwice.files import open_text, writing
from asktwice.state.policy import Policy

STORED = Path(__file__).parent / "stored" / "v1"
RARE = st.characters(min_codepoint=0x3400, max_codepoint=0x9FFF)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.text(RARE, max_size=12) | st.text(st.characters(exclude_categories=["C"]), max_size=12))
def test_valid_utf8_is_utf8(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "short.txt"
    path.write_bytes(text.encode())
    assert open_text(path).read() == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Qual è la città più grande d'Italia?", "cp1252"),
        ("Who?\n" * 60_000 + "Where is Zürich?", "cp1252"),
        ("日本の首都はどこですか", "cp932"),
        ("中国的首都是哪里？", "gbk"),
    ],
    ids=range(4),
)
def test_a_code_page_is_read_and_named_as_a_guess(tmp_path, caplog, text, encoding):
    (tmp_path / "a.txt").write_text(text, encoding)
    assert open_text(tmp_path / "a.txt").read() == text
    assert "a.txt is not UTF-8" in caplog.text


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_keeps_the_old_file_and_names_it(tmp_path):
    path, policy = tmp_path / "old.json", Policy.read(STORED / "policy.json")
    path.write_text("old")
    with pytest.raises(AskTwiceError, match=r"Cannot write .*old\.json.*is kept"), full_disk():
        policy.write(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(("keep", "left"), [(False, []), (True, ["half"])])
def test_an_interrupted_new_file_stays_only_where_that_is_asked_for(tmp_path, keep, left):
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / "a", keep_unfinished=keep) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == left


def test_a_link_stays_a_link_and_its_file_keeps_its_permissions(tmp_path):
    link, target = tmp_path / "link", tmp_path / "target"
    target.touch(0o600)
    link.symlink_to("target")
    with writing(link) as file:
        file.write("new")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "new", 0o600)


def test_a_named_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with writing(tmp_path / "pipe") as file:
            file.write("rows")
        assert reader.read() == "rows"


def test_stdout_is_written_to_even_where_it_leads_to_a_file(capfd):
    with writing(Path("/dev/stdout")) as file:
        file.write("rows")
    assert capfd.readouterr().out == "rows"
