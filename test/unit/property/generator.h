#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace ndk::test {

/// Random choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t between(std::int64_t least, std::int64_t greatest) {
    return least + static_cast<std::int64_t>(engine_() % (greatest - least + 1));
  }
  bool oneIn(int count) { return between(1, count) == 1; }
  template <class List>
  auto among(const List& choices) {
    return std::data(choices)[between(0, std::ssize(choices) - 1)];
  }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return among<std::initializer_list<T>>(choices);
  }

 private:
  std::mt19937_64 engine_;
};

struct GeneratedKernel {
  std::string source;
  /// Every index, condition and loop bound is affine, so the analysis must be exact.
  bool isAffine = false;
};

/// A small valid kernel whose loops are short whatever its scalar inputs and data are.
GeneratedKernel generateKernel(Dice& dice);

}  // namespace ndk::test
