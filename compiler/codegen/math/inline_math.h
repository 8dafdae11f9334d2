#pragma once

#include "compiler/codegen/common/builder.h"

/// The commonest functions on a CPU, written out in the loop, since a call there costs every vector
/// register. A scalar gets the same bits as a lane of a vector.
namespace ndk::codegen {

/// These are within 1 ulp of the correctly rounded result.
Value* emitInlineExp(Builder& b, Value* x, Type type);
Value* emitInlineLog(Builder& b, Value* x, Type type);
Value* emitInlineHypot(Builder& b, Value* x, Value* y, Type type);

}  // namespace ndk::codegen
