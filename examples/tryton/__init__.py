"""crmguard in front of Tryton, with oidc-provider for signing in. README.md describes it."""
