import pytest

from tests.system.chaos.breakages import BREAKAGES, ROOT
from tests.system.chaos.run import run_chaos


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("redis", "stages", "faults", "kinds"),
    [("sentinel", ("release", "polling", "webhooks"), 88, 30), ("single", ("polling",), 30, 27)],
)
async def test_the_promises_hold_through_every_kind_of_fault(tmp_path, redis, stages, faults, kinds):
    options = {"redis": redis, "stages": stages, "faults": faults}
    report = await run_chaos(tmp_path, seed=1, messages=400, seconds=faults * 0.7, **options)

    assert not report.broken, f"{report}\nLogs: {tmp_path}"
    assert report.messages >= 400 and report.faults.total() == faults and len(report.faults) == kinds
    assert any(each.returned for each in report.parcels)
    assert any(each.shows("Stopped.") for each in report.chores)
    assert report.effects and any(story.pressed for story in report.stories)
    assert {"approved", "edited"} <= set(report.quorums[0])
    assert len(report.errands) >= 8 and any(each.callbacks for each in report.errands)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("safeguard", BREAKAGES)
async def test_the_checker_notices_a_missing_safeguard(tmp_path, safeguard):
    report = await run_chaos(tmp_path, seed=1, messages=700, faults=8, seconds=30, breaking=safeguard)

    print(report)
    assert BREAKAGES[safeguard].shows_as in report.broken


@pytest.mark.parametrize("safeguard", BREAKAGES)
def test_each_breakage_still_applies_to_the_source(safeguard):
    for file, old, _ in BREAKAGES[safeguard].edits:
        assert (ROOT / file).read_text().count(old) == 1
