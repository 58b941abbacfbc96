"""The host's child process, which exports one part of a model into the cache.

python -m oncue_export FOLDER senses
python -m oncue_export FOLDER backbone MODEL
python -m oncue_export FOLDER adapter MODEL SENSES BACKBONE [ADAPTER]
"""

import sys
from pathlib import Path

from oncue.bundle import Manifest
from oncue.exporting import QUANTISED, TRACED
from oncue.models import Model
from oncue_device.errors import OnCueError
from oncue_export import graphs
from oncue_export.precision import quantise_for_runs


def main(folder: Path, part: str, name: str = "", *paths: str) -> None:
    traced = folder / TRACED
    if part == "senses":
        graphs.export_senses(traced)
    elif part == "backbone":
        graphs.export_backbone(traced, Model.choose(name).checkpoint)
    else:
        senses, backbone = (Manifest.read(Path(path, TRACED)) for path in paths[:2])
        graphs.export_adapter(traced, Model.choose(name, next(map(Path, paths[2:]), None)), senses.under(backbone))
        return
    quantise_for_runs(traced, folder / QUANTISED)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), *sys.argv[2:])
    except OnCueError as error:
        sys.exit(str(error))
