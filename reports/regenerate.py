"""Write the report of every worked model, and the gallery's index: python reports/regenerate.py"""

import os
import sys
from pathlib import Path

from bayeslin._util.files import write_text
from bayeslin.cli.sources import load_source
from bayeslin.report.document import report_page
from bayeslin.report.gallery import gallery_page
from bayeslin.tables.labelled import TableReader


def regenerate(models: list[Path], folder: Path) -> None:
    exhibits = []
    for model in models:
        print(model, file=sys.stderr)
        source = load_source(model.as_posix(), None, TableReader())
        result = source.compare()
        page = folder / f"{source.name}.html"
        write_text(page, report_page(result, source.name, source.about, source.code, "index.html"))
        exhibits.append((page.name, source.about, result))
    write_text(folder / "index.html", gallery_page(exhibits))


if __name__ == "__main__":
    # The reports quote each model's path, which must hold on any machine.
    os.chdir(Path(__file__).parents[1])
    regenerate(sorted(Path("models").glob("*.py")), Path("reports"))
