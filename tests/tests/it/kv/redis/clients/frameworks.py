import os

import redis
from django.conf import settings
from django.core.cache import caches

url = f"redis://shop:shop-secret@127.0.0.1:{os.environ['REDIS_PORT']}/2"

client = redis.Redis.from_url(url, client_name="tests", decode_responses=True)
assert client.pipeline().hset("user", mapping={"name": "Ann"}).zadd("weekly", {"ann": 1.5}).execute() == [1, 1]
assert client.hgetall("user") == {"name": "Ann"}
assert client.zrange("weekly", 0, -1, withscores=True) == [("ann", 1.5)]
assert list(client.scan_iter(count=1)) == ["user", "weekly"]
assert client.info()["db2"]["keys"] == 2
assert client.command()["mset"]["step_count"] == 2
with client.pipeline() as pipeline:
    pipeline.watch("stock")
    client.set("stock", 1)
    pipeline.multi()
    try:
        pipeline.decr("stock").execute()
        raise AssertionError("the transaction ran")
    except redis.WatchError:
        pass

settings.configure(CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": url}})
cache = caches["default"]
cache.set_many({"a": [1], "n": 1}, 600)
assert cache.get_many(["a", "b"]) == {"a": [1]}
assert not cache.add("a", 2) and cache.touch("a", 900)
assert cache.incr("n", 2) == 3
assert cache.delete_pattern("a*") == 1
cache.clear()
assert cache.get("n") is None
print("done")
