"""Real mounts, for tests of drives that are out and disks that are full. They need root."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest


def run_or_skip(*command):
    try:
        return subprocess.run(
            [*map(str, command)], check=True, capture_output=True, text=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"{command[0]} is not allowed here")


@contextmanager
def mounted(place, *what):
    Path(place).mkdir(parents=True, exist_ok=True)
    run_or_skip("mount", *what, place)
    try:
        yield Path(place).resolve()
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)


def small_disk(place, size="8m"):
    return mounted(place, "-t", "tmpfs", "-o", f"size={size}", "small")


@contextmanager
def filled_up(disk, leaving=0):
    """Take all the disk's room but so many bytes."""
    filler = Path(disk, ".filler")
    with filler.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**16))
        except OSError:
            file.truncate(max(file.tell() - leaving, 0))
    try:
        yield
    finally:
        filler.unlink()


class Stick:
    """A drive that has another device number each time that it is plugged in."""

    def __init__(self, image):
        with Path(image).open("wb") as file:
            file.truncate(8 * 2**20)
        run_or_skip("mkfs.ext4", "-q", image)
        self._image, self._devices = image, []

    def plugged_in(self, place):
        self._devices.append(run_or_skip("losetup", "--find", "--show", self._image).strip())
        return mounted(place, self._devices[-1])

    def close(self):
        for device in self._devices:
            subprocess.run(["losetup", "--detach", device], check=True)
