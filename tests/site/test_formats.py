"""Every stored file says its format, and one from a later release is refused as such."""

import numpy as np
import pytest
from consortia import Offline, keys_of

import oncofed
from oncofed.errors import InputError
from oncofed.federation.journal import Journal, Reply
from oncofed.site.memory import Memory


def test_a_later_format_of_any_document_is_refused(tmp_path):
    offline = Offline(tmp_path, keys_of())
    hub, home = offline.coordinator, tmp_path / "site-0"
    member = oncofed.Member(home)
    openers = {
        tmp_path / "proposal.json": lambda: member.review(tmp_path / "proposal.json"),
        hub.folder / "consortium.json": lambda: oncofed.Coordinator(hub.folder),
        home / "application.json": lambda: hub.admit(home / "application.json", home / "new"),
        home / "kit.json": lambda: member.join(home / "kit.json"),
        home / "keys.json": lambda: oncofed.Member(home),
        home / "audit.jsonl": member.spent,
        home / "site.toml": member.spent,
    }
    for path, opener in openers.items():
        text = path.read_text()
        # The format comes first, so its number is the file's first digit.
        path.write_text(text.replace("1", "2", 1))
        with pytest.raises(InputError, match=rf"{path.name}( has format 2|: `format`)"):
            opener()
        path.write_text(text)


@pytest.mark.parametrize(
    "alter", [lambda saved: saved.replace(b'"format":1', b'"format":2'), lambda saved: saved[:-9]]
)
def test_a_later_or_damaged_checkpoint_is_refused(tmp_path, alter):
    journal, memory = Journal(tmp_path), Memory(tmp_path)
    journal.record_reply(1, Reply(operation="Names"))
    journal.record_round(1, 1, 2, Reply(operation="Gradient"))
    memory.keep(1, 1, {"variate": np.zeros(2)})
    for path in tmp_path.iterdir():
        path.write_bytes(alter(path.read_bytes()))
    with pytest.raises(InputError, match="another release's format"):
        journal.reply(1, "Names")
    with pytest.raises(InputError, match="another release's format"):
        journal.checkpoint(1)
    with pytest.raises(InputError, match="another release's format"):
        memory.recall(1, 1)
