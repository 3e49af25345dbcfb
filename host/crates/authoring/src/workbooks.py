"""Writes each workbook in /results as text, with tabs between its cells."""

import pathlib
import re
import zipfile
from xml.etree import ElementTree

SPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def cell_text(cell: ElementTree.Element, strings: "list[str]") -> str:
    if cell.get("t") == "inlineStr":
        return "".join(cell.itertext())
    value = cell.findtext(SPACE + "v") or ""
    return strings[int(value)] if cell.get("t") == "s" else value


def row_text(row: ElementTree.Element, strings: "list[str]") -> str:
    cells: list[str] = []
    for cell in row.iter(SPACE + "c"):
        # An empty cell may be left out, and the next one's name shows it.
        column = 0
        for letter in re.sub(r"\d", "", cell.get("r", "")):
            column = 26 * column + ord(letter) - ord("A") + 1
        cells += [""] * (column - 1 - len(cells))
        cells.append(" ".join(cell_text(cell, strings).split()))
    return "\t".join(cells) + "\n"


def workbook_text(path: pathlib.Path) -> str:
    with zipfile.ZipFile(str(path)) as book:
        parts = [
            name
            for name in sorted(book.namelist())
            if re.match(r"xl/(worksheets/[^/]*|sharedStrings)\.xml", name)
        ]
        trees = [ElementTree.fromstring(book.read(name)) for name in parts]
    strings = ["".join(item.itertext()) for tree in trees for item in tree.iter(SPACE + "si")]
    return "".join(row_text(row, strings) for tree in trees for row in tree.iter(SPACE + "row"))


for source in pathlib.Path("/results/").rglob("*.xlsx"):
    target = pathlib.Path("/workspace/.text") / (str(source.relative_to("/results")) + ".txt")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.write_text(workbook_text(source), encoding="utf-8")
    except (zipfile.BadZipFile, ElementTree.ParseError):
        continue
