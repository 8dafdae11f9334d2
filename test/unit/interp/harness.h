#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "runtime/descriptor/descriptor.h"

namespace ndk::interp::testing {

/// One argument of a call: an array, or a scalar if `data` is null.
struct Operand {
  void* data = nullptr;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  Bits scalar;
};

template <class T>
Operand vectorOperand(std::vector<T>& values) {
  return {values.data(), {std::ssize(values)}, {1}};
}

/// Runs a variant's launches as the runtime would, without binding or checking the arguments.
class Call final : public rt::CallFacts {
 public:
  explicit Call(std::vector<Operand> operands) : operands_(std::move(operands)) {}

  rt::Failure run(const rt::Variant& variant) {
    rt::Failure failure = {};
    rt::Latch latch = {0, 0, &failure};
    for (const rt::SizeId size : variant.temporaries) {
      temporaries_.emplace_back(static_cast<std::size_t>(evaluate(variant.sizes, size, *this)));
    }
    for (const rt::Step& step : variant.steps) {
      std::vector<std::uint64_t> words;
      for (const rt::Word word : step.words) words.push_back(valueOf(word, variant, latch));
      std::int64_t grid[3] = {1, 1, 1};
      for (int d = 0; d < 3; ++d) {
        if (step.grid[d] == rt::kNoSize) continue;
        grid[d] = static_cast<std::int64_t>(evaluate(variant.sizes, step.grid[d], *this));
      }
      variant.entries[step.function](words.data(), grid, 0, grid[0] * grid[1] * grid[2],
                                     rt::StopFlag());
    }
    return failure;
  }

 private:
  Wide fact(const rt::SizeNode& leaf) const override {
    const Operand& operand = operands_.at(leaf.a);
    return (leaf.op == rt::SizeOp::Extent ? operand.shape : operand.strides).at(leaf.b);
  }

  std::uint64_t valueOf(rt::Word word, const rt::Variant& variant, rt::Latch& latch) {
    using enum rt::Word::Kind;
    switch (word.kind) {
      case Array: return std::bit_cast<std::uint64_t>(operands_.at(word.index).data);
      case Temporary: return std::bit_cast<std::uint64_t>(temporaries_.at(word.index).data());
      case Size: return static_cast<std::uint64_t>(evaluate(variant.sizes, word.index, *this));
      case ScalarReal: return operands_.at(word.index).scalar.real;
      case ScalarImag: return operands_.at(word.index).scalar.imag;
      case Latch: return std::bit_cast<std::uint64_t>(&latch);
      default: return 1;
    }
  }

  std::vector<Operand> operands_;
  std::vector<std::vector<std::byte>> temporaries_;
};

}  // namespace ndk::interp::testing
