"""The XML around a workbook's cells, as ECMA-376 has it."""

from collections.abc import Iterable

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# Lower numbers name the built-in formats.
_FIRST_OWN_FORMAT = 164

SHEET_END = "</sheetData></worksheet>"


class Styles(dict[str, int]):
    """Numbers each number format as it is first asked for. Style 0 is the plain one."""

    BOLD = 1

    def __missing__(self, pattern: str) -> int:
        return self.setdefault(pattern, self.BOLD + 1 + len(self))


def _relationships(targets: Iterable[tuple[str, str]]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets, 1)
    )
    namespace = f"{_SCHEMAS}/package/2006/relationships"
    return f'{_DECLARATION}<Relationships xmlns="{namespace}">{listed}</Relationships>'


# Programs tell a workbook from other archives by these, so they come before the sheets are counted.
FIRST = {
    "[Content_Types].xml": (
        f'{_DECLARATION}<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="{_TYPES}.worksheet+xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPES}.sheet.main+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{_TYPES}.styles+xml"/></Types>'
    ),
    "_rels/.rels": _relationships([("officeDocument", "xl/workbook.xml")]),
}


def sheet_name(number: int) -> str:
    return f"xl/worksheets/sheet{number}.xml"


def sheet_start(columns: Iterable[tuple[int, int]]) -> str:
    """Takes each column's width and style. The first row and column stay in view."""
    listed = "".join(
        f'<col min="{number}" max="{number}" width="{width}" style="{style}" customWidth="1"/>'
        for number, (width, style) in enumerate(columns, 1)
    )
    return (
        f'{_DECLARATION}<worksheet xmlns="{_MAIN}"><sheetViews><sheetView workbookViewId="0">'
        '<pane xSplit="1" ySplit="1" topLeftCell="B2" activePane="bottomRight" state="frozen"/>'
        f"</sheetView></sheetViews><cols>{listed}</cols><sheetData>"
    )


def last(sheets: int, styles: Styles) -> dict[str, str]:
    numbers = range(1, sheets + 1)
    listed = "".join(
        f'<sheet name="Orders{f" {n}" if n > 1 else ""}" sheetId="{n}" r:id="rId{n}"/>'
        for n in numbers
    )
    targets = [("worksheet", sheet_name(n).removeprefix("xl/")) for n in numbers]
    return {
        "xl/workbook.xml": (
            f'{_DECLARATION}<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
            f"<bookViews><workbookView/></bookViews><sheets>{listed}</sheets></workbook>"
        ),
        "xl/_rels/workbook.xml.rels": _relationships([*targets, ("styles", "styles.xml")]),
        "xl/styles.xml": _style_sheet(styles),
    }


def _style_sheet(styles: Styles) -> str:
    def group(name: str, *items: str) -> str:
        return f'<{name} count="{len(items)}">{"".join(items)}</{name}>'

    def style(number_format: int = 0, font: int = 0, more: str = "") -> str:
        return f'<xf numFmtId="{number_format}" fontId="{font}" fillId="0" borderId="0"{more}/>'

    formats = dict(enumerate(styles, _FIRST_OWN_FORMAT))
    face = '<sz val="11"/><name val="Calibri"/>'
    fills = (f'<fill><patternFill patternType="{kind}"/></fill>' for kind in ("none", "gray125"))
    groups = (
        group("numFmts", *(f'<numFmt numFmtId="{n}" formatCode="{formats[n]}"/>' for n in formats)),
        group("fonts", f"<font>{face}</font>", f"<font><b/>{face}</font>"),
        group("fills", *fills),
        group("borders", "<border><left/><right/><top/><bottom/><diagonal/></border>"),
        group("cellStyleXfs", style()),
        group(
            "cellXfs",
            style(more=' xfId="0"'),
            style(font=1, more=' xfId="0" applyFont="1"'),
            *(style(n, more=' xfId="0" applyNumberFormat="1"') for n in formats),
        ),
        group("cellStyles", '<cellStyle name="Normal" xfId="0" builtinId="0"/>'),
    )
    return f'{_DECLARATION}<styleSheet xmlns="{_MAIN}">{"".join(groups)}</styleSheet>'
