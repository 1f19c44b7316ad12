"""A fault in params.yaml is named by line and cause, and no line is quoted."""

import traceback

import pytest

from medrepro.errors import MedreproError
from medrepro.files.yaml_file import read_yaml

FAULTS = {
    "cp1252": ("# Étude".encode("cp1252"), "encoding UTF-8"),
    "no-break space after a colon": ("a:\xa01\nb: 2", "U\\+00A0 NO-BREAK SPACE"),
    "no-break space in the last line": ("a:\xa01", "U\\+00A0"),
    "no-break space as indent": ("\xa0\xa0b: 1", "U\\+00A0"),
    "no-break space after a value": ("a: [x,\xa0y]", "U\\+00A0"),
    "zero-width space": ("\u200ba: 1", "U\\+200B"),
    "ideographic space": ("a: b\u3000# c", "U\\+3000"),
    "Windows path that fails": (r'path: "C:\Users\me\q.csv"', "Windows path"),
    "Windows path with an unknown escape": (r'path: "D:\data"', "Windows path"),
    "Windows path that parses": (r'path: "ward\new table"', "Windows path"),
    "Windows path under another key": (r'roots: {SLAKE: "D:\temp"}', "Windows path"),
    "date": ("version: 2025-03-01", "date.*quotes"),
    "impossible date": ("version: [2025-13-01]", "date.*quotes"),
    "date and time": ("version: 2025-03-01T10:00:00Z", "date.*quotes"),
    "curly quotes": ("a: “”", "curly"),
    "deep": ("a: " + "[" * 600 + "]" * 600, "deeper than the limit of 32"),
    "tab": ("\tb: 1", "tab"),
    "key twice": ("key: hunter2", "twice"),
    "open quote": ('a: "hunter2\nb: 1', "not closed"),
    "control character": ("a: \x01", "control character"),
    "code fence": ("```", "code fence"),
    "other": ("a: [hunter2: }", "close each bracket"),
}


@pytest.mark.parametrize(("content", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_names_its_line_and_cause(tmp_path, content, cause):
    (path := tmp_path / "params.yaml").write_bytes(
        b"key: 'hunter2'\r\n" + (content if isinstance(content, bytes) else content.encode())
    )
    with pytest.raises(MedreproError, match=f"params.yaml.* line 2: .*{cause}") as error:
        read_yaml(path)
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(("content", "cause"), [("a: 1".encode("utf-16"), "UTF-8"), (b"\n", "is empty")])
def test_a_whole_file_that_is_of_no_use(tmp_path, content, cause):
    (path := tmp_path / "params.yaml").write_bytes(content)
    with pytest.raises(MedreproError, match=cause):
        read_yaml(path)


def test_what_only_resembles_a_fault_is_read(tmp_path):
    lines = ["# a\xa0comment", "a: 5\xa0mm", "b: '\xa0'", 'c: "2025-03-01"', r"path: 'C:\new'", r'd: "A:\nB or C"']
    lines += ["e: 1e-5", "f: no", "g: gpt-4o-2024-08-06", "h: |", "  x\xa0y"]
    (path := tmp_path / "params.yaml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert read_yaml(path) == {
        "a": "5\xa0mm",
        "b": "\xa0",
        "c": "2025-03-01",
        "path": "C:\\new",
        "d": "A:\nB or C",
        "e": 0.00001,
        "f": "no",
        "g": "gpt-4o-2024-08-06",
        "h": "x\xa0y",
    }
