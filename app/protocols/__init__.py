"""Other servers' protocols, so that their clients only change the address."""
