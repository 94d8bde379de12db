from qcd.quality.diagnosis.fit import Fit, InkFitter

__all__ = ["Fit", "InkFitter"]
