import hashlib
import json

import pytest

from oncofed.errors import InputError
from oncofed.site.audit import AuditLog


@pytest.fixture
def path(tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    log.record("approved", "study", data="data")
    for number in 1, 2:
        log.record("answered", "study", number=number, operation="Gradient", size=100)
    log.record("refused", "study", reason="No.")
    return log.path


def test_each_line_holds_the_hash_of_the_one_before(path):
    head = "0" * 64
    for line in path.read_bytes().splitlines(keepends=True):
        assert json.loads(line)["previous"] == head
        head = hashlib.sha256(line).hexdigest()
    log = AuditLog(path)
    history = log.history("study")
    assert (log.head, log.length) == (head, 4)
    assert (history.counts["Gradient"], history.bytes_sent, history.refusals) == (2, 200, 1)


@pytest.mark.parametrize(
    ("edit", "where"),
    [
        (lambda a, b, c, d: [a, b.replace(b"100", b"101"), c, d], "line 3"),
        (lambda a, b, c, d: [a, c, d], "line 2"),
        (lambda a, b, c, d: [a, c, b, d], "line 2"),
        (lambda a, b, c, d: [a, b"note\n", b, c, d], "line 2"),
        (lambda a, b, c, d: [a, b, c, d.replace(b"No", b"Oh")], "last entries"),
        (lambda a, b, c, d: [a, b], "last entries"),
        (lambda a, b, c, d: [], "last entries"),
    ],
)
def test_an_edit_is_found(path, edit, where):
    path.write_bytes(b"".join(edit(*path.read_bytes().splitlines(keepends=True))))
    with pytest.raises(InputError, match=where):
        AuditLog(path)


def test_a_write_cut_short_by_a_crash_is_no_alteration(path):
    path.write_bytes(path.read_bytes() + b'{"format":1,"ti')
    AuditLog(path).record("finished", "study")
    assert AuditLog(path).length == 5


def test_two_processes_share_one_chain(path):
    site, steward = AuditLog(path), AuditLog(path)
    steward.record("withdrawn", "study")
    assert site.history("study").withdrawn
    site.record("refused", "study")
    assert AuditLog(path).length == 6
