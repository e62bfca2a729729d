"""Tests that hold a connector to what it declares. Subclass `ConnectorContract` in a file that pytest collects."""

from crmguard_server.contract.case import Case
from crmguard_server.contract.checks import ConnectorContract

__all__ = ["Case", "ConnectorContract"]
