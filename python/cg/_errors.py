"""What cg says of a mistake."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._native import _Report


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. For a node of a model from PyTorch, its place is the line of Python."""

    code: str
    message: str
    # "error" or "warning".
    severity: str
    file: str | None
    line: int | None
    report: str = field(repr=False)

    def __str__(self) -> str:
        return self.report


class Error(Exception):
    """It holds at least one error, and any warnings that came with it."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def diagnostic(report: _Report) -> Diagnostic:
    code, message, is_error, own, python, text = report
    file, line = python or own or (None, None)
    return Diagnostic(code, message, "error" if is_error else "warning", file, line, text)


def error(reports: Iterable[_Report]) -> Error:
    return Error(list(map(diagnostic, reports)))
