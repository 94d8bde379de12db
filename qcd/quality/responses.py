from qcd.models.physics import InkPhysics

__all__ = ["InkPhysics"]
