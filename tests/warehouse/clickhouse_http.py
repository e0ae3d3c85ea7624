"""ClickHouse's engine (chdb) behind as much of its HTTP interface as the official client uses.

Usage: clickhouse_http.py PORT [TLS_PORT PEM_FILE]. It keeps its data in the working directory.
"""

import importlib
import os
import re
import ssl
import struct
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# They live in the tests' own environment, where a linter does not look.
chdb = importlib.import_module("chdb")
lz4 = importlib.import_module("lz4.block")

USERS = {"default": "", "writer": "pass/word"}
NOT_SETTINGS = {"query", "default_format", "decompress"}
# A checksum, the method, the size from the method on, and the size once unpacked.
BLOCK_HEADER = struct.Struct("<16sBII")


def unpack(body: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(body):
        _, _, size, unpacked = BLOCK_HEADER.unpack_from(body, at)
        start, at = at + BLOCK_HEADER.size, at + 16 + size
        yield lz4.decompress(body[start:at], uncompressed_size=unpacked)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    settings = ""

    @cached_property
    def engine(self) -> Any:
        return chdb.connect("store")

    def chunks(self) -> Iterator[bytes]:
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers["Content-Length"]))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def execute(self, options: dict[str, str], body: bytes) -> bytes:
        user = self.headers.get("X-ClickHouse-User", "default")
        if USERS.get(user) != self.headers.get("X-ClickHouse-Key", ""):
            raise RuntimeError(
                f"Code: 516. DB::Exception: {user}: Authentication failed"
            )
        if options.get("decompress") == "1":
            body = b"".join(unpack(body))
        settings = ", ".join(
            f"{name} = '{options[name]}'" for name in options.keys() - NOT_SETTINGS
        )
        if settings not in ("", self.settings):
            self.engine.query(f"SET {settings}")
            self.settings = settings
        if "query" not in options:
            result = self.engine.query(
                body.decode(), options.get("default_format", "TabSeparated")
            )
            return bytes(result.bytes())
        # The library takes no binary data with a statement.
        with tempfile.NamedTemporaryFile(dir=".") as file:
            file.write(body)
            file.flush()
            self.engine.query(
                re.sub(
                    r" (?=FORMAT \w+$)",
                    f" FROM INFILE '{file.name}' ",
                    options["query"],
                )
            )
        return b""

    def do_POST(self) -> None:
        options = dict(parse_qsl(urlsplit(self.path).query))
        try:
            status, answer = 200, self.execute(options, b"".join(self.chunks()))
        except RuntimeError as error:
            status, answer = 500, str(error).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def finish(self) -> None:
        super().finish()
        self.engine.close()


def main() -> None:
    # The engine stops with its last connection.
    with closing(chdb.connect("store")):
        if sys.argv[2:]:
            secure = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(sys.argv[3])
            secure.socket = context.wrap_socket(secure.socket, server_side=True)
            threading.Thread(target=secure.serve_forever, daemon=True).start()
        plain = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
        print(f"ClickHouse is listening in {os.getcwd()}", flush=True)
        plain.serve_forever()


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    main()
