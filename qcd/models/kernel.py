from qcd.models.gp.kernel import invert as invert
from qcd.models.gp.kernel import matern as matern
