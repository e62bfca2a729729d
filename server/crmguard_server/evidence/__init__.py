"""Reading the audit log: questions, verification and bundles. No request's path leads here."""
