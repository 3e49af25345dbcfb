# shellcheck shell=bash
# An OpenID Connect server that others wrote, to sign in against. It fails with Authlib 1.10.
python_env oidc oidc-provider-mock==0.3.4 authlib==1.6.12
