"""The two kinds of Redis that a chaos run can have, with the same few names on both."""

from tests.support.redis_server import RedisServer
from tests.support.sentinel import PASSWORD, SentinelGroup


class Single(RedisServer):
    can_fail_over = False
    others = ()

    def __init__(self):
        super().__init__(durable=True)
        self.primary, self.plain_url = self, self.url

    def wait_until_whole(self):
        pass


class Replicated(SentinelGroup):
    can_fail_over = True

    @property
    def others(self):
        return [*self.replicas, *self.sentinels]

    @property
    def plain_url(self):
        """For a release that cannot speak to Sentinel."""
        return f"redis://:{PASSWORD}@127.0.0.1:{self.primary.port}"


STORES = {"sentinel": Replicated, "single": Single}
