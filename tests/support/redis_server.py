"""A real Redis or Valkey of a test's own, on a Unix socket."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import redis

from loopline_core.programs import find_store_server


class RedisServer:
    """With `durable`, it syncs every write and comes back from `kill()` with its data."""

    def __init__(self, durable=False):
        # Not under pytest's folders, whose paths can be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="loopline-test-"))
        self.url = f"unix://{self.folder / 'socket'}"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, protocol=2, retry=None)
        self._durable = durable
        self.process = None

    def start(self):
        options = ["--port", "0", "--unixsocket", self.folder / "socket", "--dir", self.folder, "--save", ""]
        if self._durable:
            options += ["--appendonly", "yes", "--appendfsync", "always"]
        self.process = subprocess.Popen([find_store_server(), *options], stdout=subprocess.DEVNULL)
        give_up = time.monotonic() + 30
        while True:
            try:
                self.client.ping()
                return self
            except redis.ConnectionError:
                if time.monotonic() > give_up or self.process.poll() is not None:
                    raise
                time.sleep(0.01)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
