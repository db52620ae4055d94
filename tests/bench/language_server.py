"""A client for a language server on stdio, which times a text or an edit to its diagnostics."""

import json
import mmap
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

Message = dict[str, Any]
INCREMENTAL = 2
USE_OF_X = re.compile(r"[,+] %?x\b")


class Server:
    """A server with one document."""

    def __init__(self, pid: int, requests: IO[bytes], replies: IO[bytes], document: Path) -> None:
        self.pid, self.requests, self.replies = pid, requests, replies
        self.uri, self.version = document.as_uri(), 0
        self.send({"id": 0, "method": "initialize", "params": {"processId": None, "rootUri": None, "capabilities": {}}})
        self.takes_ranges = self.receive()["result"]["capabilities"]["textDocumentSync"]["change"] == INCREMENTAL
        self.lines: list[str] = []
        self.send({"method": "initialized", "params": {}})

    def open(self, text: str) -> float:
        """The milliseconds until the diagnostics, of which there must be none."""
        self.lines = text.splitlines(keepends=True)
        document = {"uri": self.uri, "languageId": "", "version": self.version, "text": text}
        return self.diagnose("textDocument/didOpen", {"textDocument": document}, expected=[])

    def break_and_mend(self) -> float:
        """The mean of two edits near the middle: one makes a use of `x` an unknown name, and one takes that back."""
        lines = range(len(self.lines) // 2, len(self.lines))
        line, use = next((line, use) for line in lines if (use := USE_OF_X.search(self.lines[line])))
        return (self.overtype(line, use.end() - 1, "y", [line]) + self.overtype(line, use.end() - 1, "x", [])) / 2

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text(encoding="ascii").split()[1])
        return pages * mmap.PAGESIZE / 2**20

    def overtype(self, line: int, column: int, character: str, expected: list[int]) -> float:
        self.version += 1
        start, end = ({"line": line, "character": at} for at in (column, column + 1))
        self.lines[line] = self.lines[line][:column] + character + self.lines[line][column + 1 :]
        ranged = {"range": {"start": start, "end": end}, "text": character}
        change = ranged if self.takes_ranges else {"text": "".join(self.lines)}
        document = {"uri": self.uri, "version": self.version}
        return self.diagnose("textDocument/didChange", {"textDocument": document, "contentChanges": [change]}, expected)

    def diagnose(self, method: str, params: Message, expected: list[int]) -> float:
        """`expected` is the line of each diagnostic."""
        start = self.send({"method": method, "params": params})
        while (reply := self.receive()).get("method") != "textDocument/publishDiagnostics":
            pass
        elapsed = 1000 * (time.perf_counter() - start)
        found = [diagnostic["range"]["start"]["line"] for diagnostic in reply["params"]["diagnostics"]]
        if (reply["params"]["version"], found) != (self.version, expected):
            raise SystemExit(f"version {self.version} needs diagnostics on lines {expected}: {str(reply)[:1000]}")
        return elapsed

    def send(self, message: Message) -> float:
        """Gives the time at which the first byte was written."""
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        start = time.perf_counter()
        self.requests.write(b"Content-Length: %d\r\n\r\n" % len(body) + body)
        self.requests.flush()
        return start

    def receive(self) -> Message:
        headers = dict(line.lower().split(b":") for line in iter(lambda: self.replies.readline().strip(), b""))
        if not headers:
            raise SystemExit("the language server has stopped")
        message: Message = json.loads(self.replies.read(int(headers[b"content-length"])))
        return message


@contextmanager
def serving(command: Sequence[str | Path], document: Path) -> Iterator[Server]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        try:
            yield Server(process.pid, process.stdin, process.stdout, document)
        finally:
            process.kill()
