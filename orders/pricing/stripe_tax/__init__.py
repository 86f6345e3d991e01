"""Tax from Stripe. Only `client` needs the `stripe` package, which is an optional extra."""
