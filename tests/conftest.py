import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

from novapose import Model
from novapose.app.cli import main
from novapose.evaluation.simulation.shapes import toy
from novapose.evaluation.simulation.videos import sliding_toy
from novapose.io.datasets.demo import frame_contents, instance_contents, scene_contents
from novapose.io.files import write_bytes
from tests.scenes import SHAPE, write_bop

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("NOVAPOSE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the reference data is absent; set NOVAPOSE_DATA")
    return folder


@pytest.fixture(scope="session")
def duck():
    return toy()


@pytest.fixture(scope="session")
def duck_model(duck):
    return Model.from_mesh(duck, units="m")


@pytest.fixture(scope="session")
def video():
    """Frame, mask and true pose of the toy."""
    return list(sliding_toy(30, SHAPE))


@pytest.fixture
def scene(tmp_path, video):
    """Six frames of the video as a demo folder, with one mask."""
    folder = tmp_path / "my rgb scène"
    files = list(scene_contents(video[0][0].K, None))
    for index, (frame, mask, truth) in enumerate(video[:6]):
        files += [*frame_contents(str(index), frame), *instance_contents(str(index), None if index else mask, truth)]
    for name, content in files:
        write_bytes(folder / name, content)
    return folder


@pytest.fixture(scope="session")
def bop(tmp_path_factory):
    """Read only."""
    return write_bop(tmp_path_factory.mktemp("bop"))


class Command:
    def __init__(self, capsys):
        self.capsys = capsys

    def _call(self, arguments):
        self.capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        self.out, self.err = self.capsys.readouterr()
        return ended.value.code

    def __call__(self, *arguments):
        assert self._call(arguments) == 0, self.err
        return self.out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def refused(self, *arguments):
        """The one error message."""
        assert self._call(arguments) == 2
        errors = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert len(errors) == 1 and "Traceback" not in self.err
        return errors[0]


@pytest.fixture
def cli(capsys):
    return Command(capsys)


@pytest.fixture(scope="session")
def zero123_folder(tmp_path_factory):
    from tests import tiny_models

    return tiny_models.zero123(tmp_path_factory.mktemp("zero123"))
