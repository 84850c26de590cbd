"""Writing files, and folders that may hold files of the user's."""

import hashlib
import json

import numpy as np
import pytest

from novapose import InputError
from novapose.io.files import replacing
from novapose.io.outputs.folder import LEDGER, Outputs

K = [[500.5, 0, 320], [0, 501, 240.25], [0, 0, 1]]
FLAT = np.ravel(K).tolist()
MASK = np.pad(np.ones((16, 16), bool), 16)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match=r"a\.txt"), replacing(path) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_outputs_remove_only_their_own_files(tmp_path):
    folder, outside = tmp_path / "out", tmp_path / "outside.txt"
    Outputs(folder, "job").write("sub/ours.txt", "x")
    for path in (folder / "sub" / "theirs.txt", outside):
        path.write_text("keep")
    digest = hashlib.sha256(b"keep").hexdigest()[:16]
    with (folder / f"{LEDGER}job").open("a") as ledger:
        ledger.write(f'\n["../outside.txt", "{digest}"]\n{json.dumps([str(outside), digest])}\n["cut sho')
    Outputs(folder, "job").clear()
    assert [path.name for path in (folder / "sub").iterdir()] == ["theirs.txt"] and outside.exists()
    with pytest.raises(InputError, match="did not write it"):
        Outputs(folder, "job", ["sub/theirs.txt"])


def test_outputs_spare_inputs_changed_files_and_those_of_other_jobs(tmp_path):
    for name in ("input", "changed", "plain"):
        Outputs(tmp_path, "job").write(name, "x")
    Outputs(tmp_path, "other").write("other", "x")
    (tmp_path / "changed").write_text("y")
    for name in ("input", "changed", "other"):
        with pytest.raises(InputError, match=name):
            Outputs(tmp_path, "job", [name], [tmp_path / "input"])
    Outputs(tmp_path, "job", ["plain"], [tmp_path / "input"]).clear()
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"input", "changed", "other"}
