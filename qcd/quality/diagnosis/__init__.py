# ruff: noqa
# mypy: ignore-errors
from qcd.quality.diagnosis.old import Diagnosis as Diagnosis, diagnose as diagnose
from qcd.quality.diagnosis.wording import *
