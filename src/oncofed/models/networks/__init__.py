"""One module a kind of network, named for the kind, whose `NETWORK` is its class."""
