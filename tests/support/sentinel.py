"""A real primary, two replicas and three Sentinels on loopback, set up as docs/guides/failover.md says.

    with SentinelGroup() as group:       # REDIS_URL is group.url
        old = group.kill_primary()       # or freeze_primary(), or cut_off_primary()
        group.wait_for_failover(old)
        old.start()                      # or thaw(), or heal()
        group.wait_until_whole()

Every method blocks, so async code calls the `wait_` ones in a thread.
"""

import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import redis

from loopline_core.programs import find_store_server
from tests.support.ports import free_port

NAME = "loopline"
PASSWORD = "password-of-the-nodes"
SENTINEL_PASSWORD = "password-of-the-sentinels"
# Replicas and Sentinels sign in as a user of their own. Switching it off cuts a node off from them alone.
PEER = "peer"

NODE = f"""
appendonly yes
appendfsync always
aof-load-truncated no
maxmemory-policy noeviction
repl-diskless-sync-delay 0
repl-ping-replica-period 1
repl-timeout 10
save ""
requirepass {PASSWORD}
user {PEER} on >{PASSWORD} ~* &* +@all
masteruser {PEER}
masterauth {PASSWORD}
"""
SENTINEL = f"""
requirepass {SENTINEL_PASSWORD}
sentinel monitor {NAME} 127.0.0.1 {{port}} 2
sentinel down-after-milliseconds {NAME} {{down_after_ms}}
sentinel failover-timeout {NAME} 5000
sentinel auth-user {NAME} {PEER}
sentinel auth-pass {NAME} {PASSWORD}
"""


def eventually(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while True:
        with suppress(redis.RedisError):
            if found := condition():
                return found
        assert time.monotonic() < give_up, f"{condition.__qualname__} did not come true in {seconds} s"
        time.sleep(0.05)


class Server:
    """A node or a Sentinel. It keeps its port, its data and its role across a restart."""

    def __init__(self, folder, config, password, *options, tls=None):
        self.port, self.process = free_port(), None
        self.folder = folder / str(self.port)
        self.folder.mkdir()
        listening, secure = f"port {self.port}", {}
        if tls:
            certificate, key = tls
            listening = (
                f"port 0\ntls-port {self.port}\ntls-replication yes\ntls-auth-clients no\n"
                f"tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}"
            )
            secure = {"ssl": True, "ssl_ca_certs": str(certificate)}
        file = self.folder / "server.conf"
        file.write_text(f"bind 127.0.0.1\n{listening}\ndir {self.folder}\nlogfile log\n{config}")
        self._command = [find_store_server(), file, *options]
        plain = {"decode_responses": True, "protocol": 2, "retry": None, "socket_timeout": 1}
        self.client = redis.Redis("127.0.0.1", self.port, password=password, **plain, **secure)

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self.client.ping)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        """As when a machine hangs or its cable is pulled: no connection is answered, or reset."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def cut_off(self):
        """Replicas and Sentinels lose this node. Clients keep it, and it goes on taking their writes."""
        self.client.execute_command("ACL", "SETUSER", PEER, "off")
        self.client.execute_command("CLIENT", "KILL", "USER", PEER)

    def heal(self):
        self.client.execute_command("ACL", "SETUSER", PEER, "on")
        # A Sentinel that failed to sign in meanwhile keeps that connection, and does not try again.
        self.client.execute_command("CLIENT", "KILL", "USER", "default")


class SentinelGroup:
    """`tls` is a self-signed certificate's file and its key's."""

    def __init__(self, down_after_ms=3000, tls=None):
        self.folder = Path(tempfile.mkdtemp(prefix="loopline-test-"))
        first = Server(self.folder, NODE, PASSWORD, tls=tls)
        following = f"{NODE}replicaof 127.0.0.1 {first.port}\n"
        self.nodes = [first, *(Server(self.folder, following, PASSWORD, tls=tls) for _ in range(2))]
        watching = SENTINEL.format(port=first.port, down_after_ms=down_after_ms)
        self.sentinels = [
            Server(self.folder, watching, SENTINEL_PASSWORD, "--sentinel", tls=tls) for _ in range(3)
        ]
        hosts = ",".join(f"127.0.0.1:{each.port}" for each in self.sentinels)
        scheme = "rediss+sentinel" if tls else "redis+sentinel"
        self.url = f"{scheme}://:{PASSWORD}@{hosts}/{NAME}?sentinel_password={SENTINEL_PASSWORD}"

    def start(self):
        try:
            for node in self.nodes:
                node.start()
            # A Sentinel looks for replicas as it starts, and then every ten seconds.
            eventually(lambda: self._online_replicas(self.nodes[0]) == 2)
            for sentinel in self.sentinels:
                sentinel.start()
            self.wait_until_whole()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        for server in (*self.sentinels, *self.nodes):
            server.client.close()
            server.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    @property
    def primary(self):
        """The node that most of the Sentinels name."""

        def agreed():
            ports = []
            for sentinel in self.sentinels:
                with suppress(redis.RedisError):
                    ports.append(sentinel.client.sentinel_master(NAME)["port"])
            return next((node for node in self.nodes if ports.count(node.port) >= 2), None)

        return eventually(agreed)

    @property
    def replicas(self):
        primary = self.primary
        return [node for node in self.nodes if node is not primary]

    @property
    def client(self):
        return self.primary.client

    def kill_primary(self):
        (node := self.primary).kill()
        return node

    def freeze_primary(self):
        (node := self.primary).freeze()
        return node

    def cut_off_primary(self):
        (node := self.primary).cut_off()
        return node

    def wait_for_failover(self, old):
        """Until another node is the primary, and has a replica."""
        eventually(lambda: (new := self.primary) is not old and self._online_replicas(new))

    def wait_until_whole(self):
        """Until both replicas follow the primary and every Sentinel knows it, so that it may fail again."""

        def knows_all(sentinel):
            peers, replicas = sentinel.sentinel_sentinels(NAME), sentinel.sentinel_slaves(NAME)
            return (
                sentinel.sentinel_master(NAME)["flags"] == "master"
                and [each["is_sdown"] or each["is_disconnected"] for each in peers] == [False] * 2
                and [(each["flags"], each["master-link-status"]) for each in replicas]
                == [("slave", "ok")] * 2
            )

        eventually(
            lambda: (
                self._online_replicas(self.primary) == 2
                and all(knows_all(each.client) for each in self.sentinels)
            )
        )

    def _online_replicas(self, node):
        facts = node.client.info("replication")
        return sum(facts[f"slave{index}"]["state"] == "online" for index in range(facts["connected_slaves"]))
