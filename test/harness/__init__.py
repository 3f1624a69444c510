"""Throwaway clusters, and live comparison of the extension's answers with stock's."""

from harness.cluster import CHECKOUT, Cluster, sandbox
from harness.session import Outcome, Session

__all__ = ["CHECKOUT", "Cluster", "Outcome", "Session", "sandbox"]
