"""Usage: loader.py files|shards FOLDER

Loads a data set as PyTorch's DataLoader does: workers make batches, and the main process takes them.
"""

import multiprocessing
import os
import random
import sys
import tarfile
import zlib

BATCH = 64


def from_files(paths: list[str]) -> list[int]:
    samples = []
    for path in paths:
        with open(path, "rb") as file:
            samples.append(zlib.crc32(file.read()))
    return samples


def from_shards(paths: list[str]) -> list[int]:
    samples = []
    for path in paths:
        with open(path, "rb", buffering=1 << 20) as file, tarfile.open(fileobj=file) as shard:
            for member in shard:
                samples.append(zlib.crc32(file.read(member.size)))
    return samples


def main(form: str, folder: str) -> None:
    paths = [os.path.join(top, name) for top, _, names in os.walk(folder) for name in names]
    load, size = (from_files, BATCH) if form == "files" else (from_shards, 1)
    for epoch in range(2):
        random.Random(epoch).shuffle(paths)
        batches = [paths[first : first + size] for first in range(0, len(paths), size)]
        with multiprocessing.Pool(4) as workers:
            print(sum(len(batch) for batch in workers.imap(load, batches)))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
