"""The numerical side of the DP-HMM, free of Lightning."""
