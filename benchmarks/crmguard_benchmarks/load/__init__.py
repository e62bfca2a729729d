"""`crmguard load`: do the limits hold under load? Importing Locust patches a process, so it runs in one of its own."""
