"""kazoo_client.py HOSTS: kazoo's calls and recipes. It fails on any surprise."""
import queue
import sys

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, RolledBackError
from kazoo.security import CREATOR_ALL_ACL

alice, bob = KazooClient(sys.argv[1], auth_data=[("digest", "alice:secret")]), KazooClient(sys.argv[1])
alice.start()
bob.start()
assert alice.server_version() == (3, 9, 6)

alice.create("/kazoo/名字", b"one", makepath=True, acl=CREATOR_ALL_ACL)
assert alice.get("/kazoo/名字")[0] == b"one"
bob.sync("/")
try:
    bob.get("/kazoo/名字")
    raise AssertionError("bob read alice's node")
except NoAuthError:
    pass

bob.ensure_path("/open")
seen = queue.Queue()
bob.ChildrenWatch("/open", seen.put)
assert seen.get(timeout=10) == []
path, stat = alice.create("/open/member-", ephemeral=True, sequence=True, include_data=True)
assert (path, stat.ephemeralOwner) == ("/open/member-0000000000", alice.client_id[0])
assert seen.get(timeout=10) == ["member-0000000000"]

transaction = alice.transaction()
transaction.create("/open/undone")
transaction.check("/open", 7)
assert [type(result) for result in transaction.commit()] == [RolledBackError, BadVersionError]

counter = bob.Counter("/counter")
counter += 5
assert counter.value == 5

assert alice.Lock("/lock").acquire()
assert not bob.Lock("/lock").acquire(blocking=False)
alice.stop()
assert bob.Lock("/lock").acquire(timeout=10)
assert seen.get(timeout=10) == []
bob.stop()
print("ok")
