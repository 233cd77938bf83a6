"""Records in a database, and blobs in a file system."""
