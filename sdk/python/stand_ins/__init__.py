"""What scripts expect of a machine and WASI lacks. Its modules can also be imported by their own names."""
