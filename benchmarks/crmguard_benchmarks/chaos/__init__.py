"""`crmguard chaos`: kills and faults under load, and then a reconciliation of three accounts of what happened."""
