// Stands in for the three functions that would otherwise tie the library to glibc 2.35 or later,
// if it is built there. The library does not export them.

#include <sys/random.h>

#include <cstdint>

extern "C" {

double firstHypot(double x, double y);
float firstHypotf(float x, float y);
asm(".symver firstHypot, hypot@GLIBC_2.2.5");
asm(".symver firstHypotf, hypotf@GLIBC_2.2.5");

double hypot(double x, double y) noexcept { return firstHypot(x, y); }
float hypotf(float x, float y) noexcept { return firstHypotf(x, y); }

/// LLVM names temporary files with this.
std::uint32_t arc4random() noexcept {
  std::uint32_t bits = 0;
  getentropy(&bits, sizeof bits);
  return bits;
}
}
