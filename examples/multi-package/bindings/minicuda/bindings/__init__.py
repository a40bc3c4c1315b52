"""Device memory from Python and Cython."""
