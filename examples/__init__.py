"""Integrations with real systems. They use the public names of crmguard, and are no part of the package."""
