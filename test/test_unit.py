"""Each TEST(name) of test/unit/*.c."""

import functools
import re
import subprocess

import pytest

from harness import CHECKOUT, sandbox

TESTS = [
    (source.stem, name)
    for source in sorted((CHECKOUT / "test/unit").glob("*.c"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]


@functools.cache
def built(program):
    sandbox("make", f"test/unit/{program}")
    return f"{sandbox('path')}/build/test/unit/{program}"


@pytest.mark.parametrize(("program", "name"), TESTS)
def test_unit(program, name):
    done = subprocess.run([built(program), name], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
