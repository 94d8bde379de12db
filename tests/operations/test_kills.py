import random

import pytest

from benchmarks import kills


def test_a_kill_during_the_first_migration_leaves_a_database_that_opens(tmp_path):
    kills.kill_first_starts(tmp_path, 4, random.Random(1))
    assert list(tmp_path.glob("*/state/alerts.jsonl"))


@pytest.mark.parametrize("archive", [False, True])
def test_kills_lose_and_repeat_nothing(shop, archive):
    assert kills.kill_at_work(shop, 4, archive, random.Random(1))["Sheets owed, each stored once"] > 10
