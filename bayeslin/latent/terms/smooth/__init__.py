"""Penalised smooths. Given their sds, they are only columns with a Gaussian prior."""
