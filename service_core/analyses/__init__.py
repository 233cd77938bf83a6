"""What jobs compute: a request becomes a plan, shards and a result."""
