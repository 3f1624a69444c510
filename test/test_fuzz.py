"""The differential fuzzer, on fixed seeds."""

import pytest

from fuzz.runner import Fuzzer


@pytest.mark.parametrize(
    ("back_end", "seeds", "queries"),
    [
        ("cpu", range(1, 13), 250),
        ("cuda", range(101, 107), 150),
        pytest.param("cpu", range(1000, 1400), 500, marks=pytest.mark.long),
        pytest.param("cuda", range(2000, 2100), 500, marks=pytest.mark.long),
    ],
    ids=["cpu", "cuda", "cpu-long", "cuda-long"],
)
def test_random_queries_give_stock_answers(new_cluster, back_end, seeds, queries):
    fuzzer = Fuzzer(new_cluster(), back_end)
    findings = [finding for seed in seeds for finding in fuzzer.fuzz(seed, queries)]
    assert not findings, "\n\n".join(map(str, findings[:5]))
    assert fuzzer.share("reached the engine") > 0.5, fuzzer.summary()
