#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/stmt.h"

namespace ndk::interp {

/// Names a word that holds a `Bits::real`. A complex value has its `imag` in the next one.
using Register = std::uint32_t;

/// Each computes `result` from `a`, `b` and `c`, unless noted.
// clang-format off
enum class Opcode : std::uint8_t {
  Evaluate,  ///< Any operation, by `ir::evaluate`. Those up to `Jump` are shortcuts for it.
  Move, Select, Wrap,
  Add, Sub, Mul, And, Or, Xor, NotBool, Eq, Ne,
  DivSigned, RemSigned, MinSigned, MaxSigned, LtSigned, LeSigned,
  AddFloat, SubFloat, MulFloat, DivFloat, LtFloat, LeFloat, SignedToFloat, DoubleToFloat,
  AddDouble, SubDouble, MulDouble, DivDouble, LtDouble, LeDouble, SignedToDouble, FloatToDouble,
  // These continue at instruction `result`.
  Jump,
  JumpUnless,    ///< Jumps if `a` is 0.
  Repeat,        ///< Jumps unless an item has failed.
  EnterRange,    ///< The registers from `a` hold index, end and step; jumps if there is no value.
  EnterCountUp,  ///< Likewise, holding the range to the rules of a lowered `For`.
  Advance,       ///< Jumps if the range at `a` has another value, unless `b` and an item has failed.
  // These use no register.
  Perform,       ///< Has the host carry out effect `a`.
  Suspend,       ///< Stops at effect `a`, at which threads wait for each other.
  Halt,
};
// clang-format on

struct Instruction {
  Opcode opcode = Opcode::Halt;
  std::uint32_t result = 0;
  Register a = 0;
  Register b = 0;
  Register c = 0;
  ir::Operation operation;
};

struct Value {
  Register place = 0;
  ir::Type type = ir::Type::Int64;
};

/// A statement that is more than arithmetic and control flow, with registers for expressions.
struct Effect {
  ir::StmtKind kind = ir::StmtKind::Load;
  ir::Combine combine = ir::Combine::Add;
  ir::ArrayId array = ir::ArrayId::None;
  ir::SiteId site = ir::SiteId::None;
  ir::ArrayId otherArray = ir::ArrayId::None;
  int label = 0;
  std::vector<Value> results;
  std::vector<Value> operands;
  std::vector<Value> indices;
  std::string text;
  ir::Matrices matrices;
  bool isOfWarp = false;
  bool isZeroed = true;
};

/// Outlives the IR that it was made from.
struct Program {
  std::vector<Instruction> code;
  std::uint32_t start = 0;
  std::vector<Effect> effects;
  /// The first contents of the registers. No instruction changes a constant or an input, and each
  /// other register is written before it is read, so one copy serves any number of runs.
  std::vector<std::uint64_t> registers;
};

struct Translation {
  Program program;
  /// The leaves that the block reads but does not declare, whose registers the caller sets.
  std::vector<ir::Expr> inputs;
  std::unordered_map<ir::Expr, Register> places;  ///< Of the inputs and of every variable.
};

enum class Stage : std::uint8_t { Kernel, Function };

Translation translate(const ir::Block& block, Stage stage);

}  // namespace ndk::interp
