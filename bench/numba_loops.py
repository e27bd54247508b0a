"""The workloads as a Numba user writes them for the CPU, each under its workload's name."""

from numba import njit
from workloads import Array

compiled = njit(parallel=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@compiled
def axpy(a: Array, x: Array, y: Array) -> Array:
    return a.item() * x + y
