"""The profiles. Each runs on its own: `locust -f FILE --roster ROSTER`, with a roster from `crmguard load --roster`."""
