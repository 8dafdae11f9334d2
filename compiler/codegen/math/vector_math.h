#pragma once

#include <span>

#include "compiler/codegen/common/builder.h"

namespace ndk::codegen {

/// A function of the C library, on vectors. Each lane's result depends on that lane alone.
Value* emitVectorCall(Builder& b, ir::MathFunction function, Type type, Values operands);

/// `Rsqrt` of a `float32` vector, within 3 ulp. Needs AVX2. `isNormal` promises that no lane is a
/// subnormal.
Value* emitRefinedRsqrt(Builder& b, Value* x, bool isNormal);

/// True if the scalar and vector forms of `function` may differ in their last bits.
bool hasOwnVectorForm(ir::MathFunction function);

struct LibrarySymbol {
  const char* name;
  void (*address)();
};

/// The functions of SLEEF that `emitVectorCall` may use.
std::span<const LibrarySymbol> vectorMathSymbols();

}  // namespace ndk::codegen
