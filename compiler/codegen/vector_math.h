#pragma once

#include <span>

#include "compiler/codegen/builder.h"

namespace ndk::codegen {

/// A function of the C library, on vectors. Each lane's result depends on that lane alone.
Value* emitVectorCall(Builder& b, ir::MathFunction function, Type type, Values operands);

/// `Rsqrt` of a `float32` vector, within 2 ulp. Needs AVX-512.
Value* emitRefinedRsqrt(Builder& b, Value* x);

struct LibrarySymbol {
  const char* name;
  void (*address)();
};

/// The functions of SLEEF that `emitVectorCall` may use.
std::span<const LibrarySymbol> vectorMathSymbols();

}  // namespace ndk::codegen
