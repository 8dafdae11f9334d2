"""Prints kernels that come close to the language's limits."""

print("kernel nested (int32[n] y) << [n] << (int32[n] x):")
print(" ".join(f"if (x(i0) > {k}) {{ y(i0) = 2 * {k + 1} - (x(i0) == 1);" for k in range(125)))
print("}" * 125)

print("kernel deep (float32[n] y) << [n] << (float32[n] x):")
print("float32 v = x(i0); y(i0) =", " + ".join(["v"] * 4000), ";")

print("kernel wide (", ", ".join(f"int32[n] y{k}" for k in range(64)), ") << [n] << ():")
print(" ".join(f"y{k}(i0) = {k};" for k in range(64)))
