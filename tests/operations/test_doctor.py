def found(shop, state):
    return {finding["check"]: finding for finding in shop.json("doctor") if finding["state"] == state}


def test_a_sound_installation_gets_only_advice(shop):
    assert shop.invoke("doctor").exit_code == 0
    assert found(shop, "advice").keys() == {"daemon", "source isis", "backup", "channels", "heartbeat"}
    assert found(shop, "ok").keys() == {"configuration", "state folder", "source isis", "database", "condition coated"}


def test_every_problem_is_found_in_one_run_and_has_a_fix(shop):
    shop.exports.rmdir()
    (shop.folder / "backups").write_text("in the way")
    shop.configure(
        '[conditions.uncoated]\n[sources.bench]\ndriver = "serial"\nport = "/dev/qcd-absent"\ncondition = "coated"\n'
        '[channels.mail]\nurl = "nonsense://s3cr3t"\n[heartbeat]\nurl = { env = "QCD_UNSET" }\n'
        '[backup]\nfolder = "backups"\n[alerts]\nlow_disk_mb = 10_000_000',
        condition='mode = "M2"',
        web='listen = "0.0.0.0:8765"',
    )
    problems, result = found(shop, "problem"), shop.invoke("doctor")
    expected = {
        "state folder": "MB are free",
        "source isis": "is not there",
        "source bench": "is not there",
        "condition coated": "baseline is in M1",
        "condition uncoated": "no model",
        "backup": "cannot write",
        "channel mail": "Apprise",
        "heartbeat": "QCD_UNSET",
        "dashboard": "web.password",
    }
    assert problems.keys() == expected.keys()
    assert all(words in problems[check]["message"] and problems[check]["fix"] for check, words in expected.items())
    assert result.exit_code == 1 and "s3cr3t" not in result.output


def test_a_hub_url_that_would_stop_the_daemon_is_a_problem(shop):
    shop.configure('[hub]\nurl = "nonsense://s3cr3t"\nstation = "leeds"')
    assert found(shop, "problem").keys() == {"hub"}
    assert "s3cr3t" not in shop.invoke("doctor").output


def test_a_bad_configuration_is_a_finding_and_nothing_is_created(empty_shop):
    assert found(empty_shop, "problem").keys() == {"condition coated"}
    assert not empty_shop.state.exists()
    empty_shop.configure("[bakup]")
    assert "'backup'" in found(empty_shop, "problem")["configuration"]["message"]
