"""`crmguard bench`: the hardened server beside unhardened ones."""
