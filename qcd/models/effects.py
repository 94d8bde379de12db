from qcd.models.gp.effects import fit_effects as fit_effects
