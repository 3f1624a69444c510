"""libFuzzer on the readers of our own files. HS_FUZZ_SECONDS sets the time for each."""

import os
import re
import struct
import subprocess

import pytest

from harness import CHECKOUT
from harness.cluster import bindir

MODEL_HEADER = 16
ONE_NEW_ENTRY = b"\x01" + bytes(3) + b"\xc2\x01\x00" + bytes(14)
READERS = {
    "model": (
        sorted(CHECKOUT.glob("src/model/*.c")),
        ["-lgsl", "-lgslcblas"],
        (CHECKOUT / "test/data/version-1.model").read_bytes()[MODEL_HEADER:],
    ),
    "history": (
        [CHECKOUT / "src/monitor/history_block.c"],
        ["-lzstd", "-no-pie", "-Wl,--unresolved-symbols=ignore-all"],  # the writer's
        b"HSHIST\r\n" + struct.pack("<4I", 0, 1, len(ONE_NEW_ENTRY), 1) + ONE_NEW_ENTRY,
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("reader", READERS)
def test_no_input_breaks_a_reader(tmp_path, reader):
    sources, libraries, seed = READERS[reader]
    headers = subprocess.check_output([bindir() / "pg_config", "--includedir-server"], text=True)
    program, corpus = tmp_path / "fuzzer", tmp_path / "corpus"
    subprocess.run(
        ["clang", "-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
        + ["-D_GNU_SOURCE", f"-I{CHECKOUT}/src", f"-isystem{headers.strip()}", "-o", program]
        + [CHECKOUT / f"test/readers/{reader}.c", *sources, *libraries],
        check=True,
    )
    corpus.mkdir()
    (corpus / "seed").write_bytes(seed)
    seconds = os.environ.get("HS_FUZZ_SECONDS", 60)
    command = [program, "-seed=1", f"-max_total_time={seconds}", corpus]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-6000:]
    print(*done.stderr.splitlines()[-2:], sep="\n")
    first, *_, last = map(int, re.findall(r" cov: (\d+)", done.stderr))
    assert last > first
