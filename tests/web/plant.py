"""The most that a page must hold: four conditions, seven inks, 32 zones, two sides, a spot, RGB and long names."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from qcd.host import presence
from qcd.inks import CMYK, RGB
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.shop import Shop

COATED, CARTON = "gloss-coated-130-gsm-on-press-two", "folding-carton-in-seven-colours"
PERFECTOR, PROOFER = "perfector", "proofer"
JOB, CARTON_JOB = "4711-Müller-Söhne-Frühjahrskatalog-Umschlag", "4712-breakfast-cereal-family-pack"
SPOT = "House Green of the Northern Bakeries"
_LAYOUTS = {
    COATED: layouts.bar(32),
    CARTON: layouts.bar(32, layouts.SEVEN_INKS),
    PERFECTOR: layouts.bar(23, CMYK, ("front", "back")),
    PROOFER: layouts.strip_of(RGB),
}
_HALF = Fault(keys={"C": dict.fromkeys(range(17, 33), 0.2), "K": {5: -0.22}})


class Plant(Shop):
    def configure(self, web="enabled = false"):
        aimed = {COATED: 'aim = "house-standard-for-gloss-coated.txt"\nlimits = "iso12647-2"'}
        tables = [
            f'[conditions.{name}]\n{aimed.get(name, "")}\n[sources.isis-{number}]\ndriver = "folder"\n'
            f'path = "exports/{name}"\ncondition = "{name}"\njob_pattern = \'^([^_]+)_\'\n'
            for number, name in enumerate(_LAYOUTS, 1)
        ]
        self.config_path.write_text(f'[web]\n{web}\n[spots]\nlibraries = ["spots.txt"]\n{"".join(tables)}', "utf-8")

    def pull(self, condition, job, *faults, layout=None, **changes):
        """Gives the last sheet's id."""
        folder = self.exports / condition
        readings = [self.reading(fault, layout or _LAYOUTS[condition], **changes) for fault in faults]
        paths = [self.write(r, f"{job}_pull{self.count:02}_operator_side_{r.mode}.txt", folder) for r in readings]
        return self.json("ingest", *paths)[-1]["sheet_id"]

    @contextmanager
    def watched(self, **states):
        """As if a daemon ran, with its sources up but for those given."""
        sources = {name: presence.SourceState("up") for name in self.config.sources}
        with presence.sole_daemon(self.state):
            presence.publish(self.state, presence.Presence(1, None, sources | states))
            yield


def build_plant(folder):
    plant = Plant(folder)
    press, spotted = plant.press, layouts.with_spots(_LAYOUTS[COATED], (SPOT,))
    plant.write(press.chart(layouts.strip()), "house-standard-for-gloss-coated.txt", folder)
    spots = press.chart(spotted.select([len(spotted) - 2]))
    plant.write(replace(spots, tones=None), "spots.txt", folder)
    for name, layout in _LAYOUTS.items():
        (plant.exports / name).mkdir()
        chart = press.chart(layouts.strip_of(layout.inks), measured_at=plant.clock)
        plant.json("train", plant.write(chart, f"{name}.txt", folder), "--condition", name)
    plant.clock = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=30)
    plant.json("sheets", "ok", plant.pull(COATED, JOB, _HALF, None, layout=spotted), "--who", "Anna Lindqvist")
    plant.pull(COATED, JOB, None, None, None, None, _HALF, layout=spotted)
    extra = layouts.SEVEN_INKS[4]
    plant.pull(CARTON, CARTON_JOB, None, None, None, Fault(tvi={extra: 7}, keys={"M": {12: 0.25}}))
    plant.pull(PERFECTOR, "4713", None, mode="M0")
    plant.pull(PERFECTOR, "4713", None, None, Fault(density={"Y": -0.2}, side="back"))
    plant.pull(PROOFER, "4714", None, None)
    (broken := plant.exports / PROOFER / "4714_contract_proof_for_the_customer_second_try_M1.txt").touch()
    plant.json("ingest", broken)
    return plant
