"""Usage: steps.py FILE STEPS-IN-A-CHUNK"""

import sys

import h5py
import numpy

GRID = (300, 300)


def main(path: str, steps_in_chunk: int) -> None:
    generator = numpy.random.default_rng(1)
    with h5py.File(path, "w") as file:
        field = file.create_dataset(
            "temperature",
            shape=(0, *GRID),
            maxshape=(None, *GRID),
            chunks=(steps_in_chunk, *GRID),
            dtype="f4",
            compression="gzip",
            compression_opts=1,
        )
        for step in range(36):
            field.resize(step + 1, axis=0)
            field[step] = generator.random(GRID, dtype="f4")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
