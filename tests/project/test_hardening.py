"""The binary that ./dev build leaves has the defences that the toolchain offers."""

import re

import pytest

from harness import REPOSITORY, clean_environment, run

DEFENCES = {
    "position independent": r"\(FLAGS_1\).* PIE\b",
    "read-only relocations": r"^ +GNU_RELRO ",
    "bound at start": r"\(FLAGS\).* BIND_NOW\b",
    "stack not executable": r"^ +GNU_STACK .* RW +0x",
    "stack canary": r" __stack_chk_fail@",
    "fortified calls": r" __\w+printf_chk@",
}


@pytest.fixture(scope="module")
def description():
    command = ["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms"]
    return run([*command, REPOSITORY / "build/tollhouse"], clean_environment("/")).stdout


@pytest.mark.parametrize("defence", DEFENCES)
def test_the_release_binary_has(defence, description):
    assert re.search(DEFENCES[defence], description, re.MULTILINE)


def test_nothing_is_both_writable_and_executable(description):
    segments = re.findall(r"^ +LOAD .* ([R ][W ][E ]) 0x", description, re.MULTILINE)
    assert set(segments) <= {"R  ", "R E", "RW "} and "R E" in segments


def test_the_release_binary_has_no_sanitizer(description):
    assert "libasan" not in description and "libubsan" not in description
