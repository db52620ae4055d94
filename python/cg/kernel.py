"""The Jupyter kernel. A session of cg's REPL runs in a process of its own, and this passes messages on."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel

# What starts one of the session's messages. All else that it writes is output.
MARK = "\x1e"


class CgKernel(Kernel):
    implementation = "cg"
    implementation_version = "1"
    banner = "cg. Type :help for help."
    language_info = {"name": "cg", "file_extension": ".cg", "mimetype": "text/x-cg"}  # noqa: RUF012

    session_process: subprocess.Popen[str] | None = None

    def ask(self, is_silent: bool = False, **request: object) -> Any:
        """The answer, or `None` if the session has ended. An interrupt reaches it too, as it is in our process group."""
        if self.session_process is None or self.session_process.poll() is not None:
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            self.session_process = subprocess.Popen([sys.executable, "-m", "cg", "kernel"], encoding="utf-8", **pipes)
        print(json.dumps(request), file=self.session_process.stdin, flush=True)
        for line in self.lines(self.session_process):
            text, _, message = line.partition(MARK)
            if text and not is_silent:
                self.publish("stream", {"name": "stdout", "text": text})
            content = json.loads(message or "{}")
            if "display" in content and not is_silent:
                self.publish("display_data", {"data": content["display"], "metadata": {}})
            if "answer" in content:
                return content["answer"]
        return None

    def publish(self, kind: str, content: Mapping[str, object]) -> None:
        self.send_response(self.iopub_socket, kind, content)  # type: ignore[no-untyped-call]

    @staticmethod
    def lines(process: subprocess.Popen[str]) -> Iterator[str]:
        while process.stdout:
            try:
                if not (line := process.stdout.readline()):
                    return
                yield line
            except KeyboardInterrupt:
                continue

    async def do_execute(self, code: str, silent: bool, *_: object, **__: object) -> dict[str, Any]:
        reply = {"execution_count": self.execution_count, "payload": [], "user_expressions": {}}
        if self.ask(silent, kind="execute", code=code + "\n"):
            return {"status": "ok", **reply}
        error = {"ename": "Error", "evalue": "this cell failed", "traceback": []}
        self.publish("error", error)
        return {"status": "error", **error, **reply}

    async def do_complete(self, code: str, cursor_pos: int) -> dict[str, Any]:
        before = code[:cursor_pos].encode()
        found = self.ask(kind="complete", code=code, cursor=len(before)) or {"start": len(before), "matches": []}
        place = {"cursor_start": len(before[: found["start"]].decode()), "cursor_end": cursor_pos}
        return {"status": "ok", "matches": found["matches"], "metadata": {}, **place}

    async def do_inspect(self, code: str, cursor_pos: int, *_: object, **__: object) -> dict[str, Any]:
        text = self.ask(kind="inspect", code=code, cursor=len(code[:cursor_pos].encode()))
        return {"status": "ok", "found": bool(text), "data": {"text/plain": text} if text else {}, "metadata": {}}

    async def do_is_complete(self, code: str) -> dict[str, Any]:
        is_complete = self.ask(kind="is_complete", code=code)
        return {"status": "complete"} if is_complete else {"status": "incomplete", "indent": "    "}


if __name__ == "__main__":
    IPKernelApp.launch_instance(kernel_class=CgKernel)
