"""One table, written as CSV, Markdown, LaTeX or HTML. Names stay plain text in all four."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewshift.data.names import spreadsheet_text
from fewshift.errors import FewshiftError
from fewshift.results.evaluation import Estimate
from fewshift.storage.atomic import staged

Cell = str | int | float | Estimate | None

TABLE_FORMATS = {".csv": "CSV", ".md": "Markdown", ".tex": "LaTeX"}
_LINE, _HEADING, _CELL = 80, 9, 19
"""In letters. A LaTeX table that is wider than a line wraps its headings and cells."""
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "-": "{-}",
    "\n": " ",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "×": r"$\times$",
    "−": "$-$",
    "γ": r"$\gamma$",
    "→": r"$\rightarrow$",
}


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    keys: Sequence[str] = ()
    """Names for the columns that code may rely on, as it may not on their headings."""

    def text_rows(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        return not any(isinstance(row[column], str) for row in self.rows)

    def plain(self) -> str:
        lines = self._aligned([list(self.columns), *self.text_rows()])
        return "\n".join([self.title, *("  ".join(line).rstrip() for line in lines), *self.notes])

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text).replace("\n", " ")

        head, *body = ([*map(escape, row)] for row in (self.columns, *self.text_rows()))
        rule = ["---:" if self.is_numeric(column) else "---" for column in range(len(head))]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
        return "\n\n".join([f"**{escape(self.title)}**", grid, *map(escape, self.notes)]) + "\n"

    def latex(self) -> str:
        """Needs no package. With graphicx, a wide table shrinks to the line."""

        def escape(text: str) -> str:
            return text.translate(str.maketrans(_LATEX))

        is_wide = len("  ".join(self._aligned([[*self.columns], *self.text_rows()])[0])) > _LINE

        def typeset(cell: Cell, width: int, side: str = "l") -> str:
            text = cell_text(cell)
            if is_wide and isinstance(cell, Estimate):
                value, _, spread = text.partition(" ± ")
                return rf"${value}${{\tiny$\pm{spread}$}}"
            lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
            if not is_wide or len(lines) < 2:
                return escape(text)
            stack = r" \\ ".join(map(escape, lines))
            return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"

        sides = "".join(
            "r" if self.is_numeric(column) else "l" for column in range(len(self.columns))
        )
        headings = [typeset(n, _HEADING, s) for n, s in zip(self.columns, sides, strict=True)]
        cells = ([typeset(cell, _CELL) for cell in row] for row in self.rows)
        head, *body = (" & ".join(row) + r" \\" for row in (headings, *cells))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(' '.join([f'{self.title}.', *self.notes]))}}}",
            r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{sides}}}",
            *(r"\hline", head, r"\hline", *body, r"\hline"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            kinds = (
                ' class="number"' if self.is_numeric(column) else "" for column in range(len(cells))
            )
            return "<tr>" + "".join(
                f"<{tag}{kind}>{html.escape(cell)}</{tag}>"
                for cell, kind in zip(cells, kinds, strict=True)
            )

        body = "".join(row(cells, "td") for cells in self.text_rows())
        notes = "".join(f'<p class="note">{html.escape(note)}</p>' for note in self.notes)
        caption = f"<caption>{html.escape(self.title)}</caption>"
        return f"<table>{caption}{row(self.columns, 'th')}{body}</table>{notes}"

    def csv(self) -> str:
        """Unrounded, with each interval and deviation in a column of its own."""

        def numbers(cell: Cell) -> dict[str, object]:
            if isinstance(cell, Estimate):
                return {**cell.summary()}
            return {"value": spreadsheet_text(cell) if isinstance(cell, str) else cell}

        rows = [[*map(numbers, row)] for row in self.rows]
        fields = dict.fromkeys(
            (place, name)
            for place in range(len(self.columns))
            for name in ("value", *(name for row in rows for name in row[place]))
        )
        output = io.StringIO()
        writer = csv.writer(output)
        writer.writerow(
            spreadsheet_text(self.columns[place] + ("" if name == "value" else f" {name}"))
            for place, name in fields
        )
        writer.writerows([row[place].get(name) for place, name in fields] for row in rows)
        return output.getvalue()

    def save(self, path: Path) -> None:
        """Write the format that the suffix names."""
        writers = {".csv": self.csv, ".md": self.markdown, ".tex": self.latex}
        suffix = path.suffix.lower()
        if suffix not in writers:
            raise FewshiftError(f"A table is saved as .csv, .md or .tex, not as {path.name}.")
        # Excel reads a CSV as UTF-8 only when it starts with a byte-order mark.
        encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
        with staged(path) as draft:
            draft.write_bytes(writers[suffix]().encode(encoding, "backslashreplace"))

    def _aligned(self, lines: list[list[str]]) -> list[list[str]]:
        pads = [str.rjust if self.is_numeric(i) else str.ljust for i in range(len(self.columns))]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return [[pad(c, w) for c, pad, w in zip(line, pads, widths, strict=True)] for line in lines]


def cell_text(cell: Cell) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.2f}"
    return "" if cell is None else str(cell)
