"""webhdfs_clients.py HOST PORT NAME...: writes and reads each name with PyPI's hdfs and with fsspec."""

import sys

import fsspec
import hdfs


def with_hdfs(url: str, names: list[str]) -> None:
    client = hdfs.InsecureClient(url, user="root")
    for name in names:
        path = f"/hdfs/{name}"
        client.write(path, name, encoding="utf-8", permission="640")
        client.write(path, (part for part in [b"-", b"more"]), append=True)
        client.rename(path, f"{path} moved")
        client.rename(f"{path} moved", path)
        with client.read(path, encoding="utf-8") as reader:
            assert reader.read() == f"{name}-more", path
        with client.read(path, offset=len(name.encode()), length=3) as reader:
            assert reader.read() == b"-mo", path
        assert client.status(path)["permission"] == "640"
        assert client.checksum(path)["algorithm"] == "MD5-of-0MD5-of-512CRC32C"
    assert sorted(client.list("/hdfs")) == sorted(names)
    assert client.content("/hdfs")["fileCount"] == len(names)
    assert client.status("/absent", strict=False) is None
    client.set_acl("/hdfs", "user:ann:r-x", clear=False)
    assert "user:ann:r-x" in client.acl_status("/hdfs")["entries"]
    client.makedirs("relative")
    assert client.delete("/user/root/relative")


def with_fsspec(host: str, port: int, names: list[str]) -> None:
    fs = fsspec.filesystem("webhdfs", host=host, port=port, user="root")
    large = bytes(range(256)) * 40_000
    for name in names:
        fs.pipe_file(f"/fsspec/{name}", f"{name}-more".encode())
        assert fs.cat_file(f"/fsspec/{name}") == f"{name}-more".encode(), name
    assert sorted(fs.ls("/fsspec", detail=False)) == sorted(f"/fsspec/{name}" for name in names)
    with fs.open("/large", "wb") as out:
        for start in range(0, len(large), 1_000_000):
            out.write(large[start : start + 1_000_000])
    assert fs.cat_file("/large") == large
    assert fs.cat_file("/large", start=5_000_001, end=5_000_011) == large[5_000_001:5_000_011]
    fs.rm("/large")
    assert not fs.exists("/large")


with_hdfs(f"http://{sys.argv[1]}:{sys.argv[2]}", sys.argv[3:])
with_fsspec(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
