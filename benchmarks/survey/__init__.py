"""Every feature through every interface, beside a peer, at three sizes."""
