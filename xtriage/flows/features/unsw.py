from xtriage.flows.features.feature import Feature

FEATURES: list[Feature] = []
