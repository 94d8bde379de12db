from qcd.quality.diagnosis.advice import diagnose
from qcd.quality.diagnosis.records import Diagnosis
from qcd.quality.diagnosis.wording import (
    PAPER_ADVICE,
    SHEET_ADVICE,
    density_advice,
    describe_density,
    describe_tvi,
    tvi_advice,
)

__all__ = [
    "PAPER_ADVICE",
    "SHEET_ADVICE",
    "Diagnosis",
    "density_advice",
    "describe_density",
    "describe_tvi",
    "diagnose",
    "tvi_advice",
]
