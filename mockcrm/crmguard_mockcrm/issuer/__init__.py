"""The company's OAuth 2 authorization server, on Authlib."""
