import mortise
import pytest
from pytest_setup import build_hello


def test_a_sound_plugin_gives_its_report(hello):
    report = mortise.check(hello, seed=1, isolate=True)
    assert report["summary"]["pass"] > 0 == report["summary"]["fail"]
    assert report["seed"] == 1
    names = [
        case["name"]
        for case in mortise.check(
            scheme=["mem", "file"],
            filter="create-only/file",
            options={"durable": False},
        )["cases"]
    ]
    assert {name.partition("/")[0] for name in names} == {"mem", "file"}


def test_a_broken_plugin_fails_the_test_and_names_the_rule(tmp_path):
    broken = build_hello(tmp_path, {'0, "no such file"': '0, ""'})
    with pytest.raises(
        AssertionError, match="FAIL hello/(.|\n)*error-message"
    ) as caught:
        mortise.check(broken)
    assert caught.value.report["summary"]["fail"] > 0


def test_a_check_that_checks_nothing_does_not_pass(hello, tmp_path):
    with pytest.raises(AssertionError, match="write"):
        mortise.check(hello, require="write")
    for arguments in (
        {"dso": tmp_path / "missing.so"},
        {"dso": hello, "filter": "none"},
    ):
        with pytest.raises((AssertionError, ValueError), match="missing.so|none"):
            mortise.check(**arguments)
    with pytest.raises(ValueError, match="jobs"):
        mortise.check(hello, jobs=0)


def test_each_keyword_reaches_the_tool():
    with pytest.raises(AssertionError, match="setup error(.|\n)*not = counted"):
        mortise.check(
            scheme="mem",
            filter="outage/handles/readers",
            hooks={"handles": 'echo "not = counted"; false'},
        )
    for flag, arguments in {
        "--relay": {"relay": "no port"},
        "--spare-bucket": {"spare_bucket": "s3://spare"},
    }.items():
        with pytest.raises(ValueError, match=flag):
            mortise.check(scheme="mem", **arguments)
    report = mortise.check(scheme="mem", filter="stat/file", quick=True, speed=True)
    assert report["run"]["quick"] and report["run"]["speed"]
