"""Plain kernels from many fields, in the spellings that their users would write."""
