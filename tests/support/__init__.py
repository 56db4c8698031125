"""What the tests share: running unspool, building programs, and writing recordings."""
