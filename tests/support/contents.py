import zlib
from contextlib import suppress


def everything_in(client):
    """Every key and value in a Redis, as one text to search. What is compressed is there as its text."""

    def readable(value):
        if isinstance(value, dict):
            return {readable(name): readable(each) for name, each in value.items()}
        if not isinstance(value, bytes):
            return [readable(each) for each in value]
        with suppress(zlib.error):
            value = zlib.decompress(value)
        return value.decode(errors="replace")

    def read(key):
        command, *arguments = {
            "string": ["GET"],
            "hash": ["HGETALL"],
            "list": ["LRANGE", 0, -1],
            "set": ["SMEMBERS"],
            "zset": ["ZRANGE", 0, -1],
            "stream": ["XRANGE", "-", "+"],
            "none": ["GET"],
        }[client.type(key)]
        return readable(client.execute_command(command, key, *arguments, NEVER_DECODE=True) or b"")

    return str({key: read(key) for key in client.scan_iter()})
