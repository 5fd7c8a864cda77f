"""Kitsune (Mirsky et al., NDSS 2018): damped statistics of each packet, scored by an ensemble of autoencoders."""
