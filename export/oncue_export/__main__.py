"""The host's child process: `python -m oncue_export FOLDER [ADAPTER MODELS]`. Its stdout is one line a stage."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path


def main(folder: Path, adapter: Path | None = None, models: Path | None = None) -> None:
    report = partial(print, file=sys.stdout, flush=True)
    report("starting PyTorch" if adapter else "starting PyTorch (the whole export takes a few minutes)")
    from oncue.adapter import Adapter
    from oncue_export.graphs import export_adapter, export_models

    folder.mkdir()
    with redirect_stdout(sys.stderr):  # the exporters' own chatter
        if adapter and models:
            export_adapter(folder, Adapter.open(adapter), models, report)
        else:
            export_models(folder, report)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
