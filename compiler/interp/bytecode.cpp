#include "compiler/interp/bytecode.h"

#include <map>

#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using ir::Type;

Opcode conversionOpcode(Type from, Type to) {
  const bool fromInteger = isInteger(from) || from == Type::Bool;
  if (fromInteger && isInteger(to)) return Opcode::Wrap;
  if (fromInteger && from != Type::UInt64) {
    if (to == Type::Float32) return Opcode::SignedToFloat;
    if (to == Type::Float64) return Opcode::SignedToDouble;
  }
  if (from == Type::Float32 && to == Type::Float64) return Opcode::FloatToDouble;
  if (from == Type::Float64 && to == Type::Float32) return Opcode::DoubleToFloat;
  return Opcode::Evaluate;
}

Opcode floatOpcode(Op op, bool isDouble) {
  switch (op) {
    case Op::Add: return isDouble ? Opcode::AddDouble : Opcode::AddFloat;
    case Op::Sub: return isDouble ? Opcode::SubDouble : Opcode::SubFloat;
    case Op::Mul: return isDouble ? Opcode::MulDouble : Opcode::MulFloat;
    case Op::Div: return isDouble ? Opcode::DivDouble : Opcode::DivFloat;
    case Op::Lt: return isDouble ? Opcode::LtDouble : Opcode::LtFloat;
    case Op::Le: return isDouble ? Opcode::LeDouble : Opcode::LeFloat;
    default: return Opcode::Evaluate;
  }
}

Opcode integerOpcode(Op op, Type type) {
  switch (op) {
    case Op::And: return Opcode::And;
    case Op::Or: return Opcode::Or;
    case Op::Xor: return Opcode::Xor;
    case Op::Eq: return Opcode::Eq;
    case Op::Ne: return Opcode::Ne;
    default: break;
  }
  if (type == Type::Bool) return op == Op::Not ? Opcode::NotBool : Opcode::Evaluate;
  // The narrower unsigned types are zero-extended, so they order and divide as `int64` does.
  const auto unlessUInt64 = [&](Opcode opcode) {
    return type == Type::UInt64 ? Opcode::Evaluate : opcode;
  };
  switch (op) {
    case Op::Add: return Opcode::Add;
    case Op::Sub: return Opcode::Sub;
    case Op::Mul: return Opcode::Mul;
    case Op::Div: return unlessUInt64(Opcode::DivSigned);
    case Op::Rem: return unlessUInt64(Opcode::RemSigned);
    case Op::Min: return unlessUInt64(Opcode::MinSigned);
    case Op::Max: return unlessUInt64(Opcode::MaxSigned);
    case Op::Lt: return unlessUInt64(Opcode::LtSigned);
    case Op::Le: return unlessUInt64(Opcode::LeSigned);
    default: return Opcode::Evaluate;
  }
}

Opcode opcodeOf(const ir::Operation& operation) {
  const Type type = operation.operand;
  if (operation.op == Op::Select) return Opcode::Select;
  invariant(!isComplex(type) && !isComplex(operation.result),
            "arithmetic on a complex value was not expanded");
  if (operation.op == Op::Convert) return conversionOpcode(type, operation.result);
  if (isHalf(type)) return Opcode::Evaluate;
  return isFloat(type) ? floatOpcode(operation.op, type == Type::Float64)
                       : integerOpcode(operation.op, type);
}

Register widthOf(Type type) { return isComplex(type) ? 2 : 1; }

class Translator {
 public:
  explicit Translator(Stage stage) : stage_(stage) {}

  Translation run(const ir::Block& body) {
    block(body);
    emit({Opcode::Halt});
    out_.program.start = here();
    for (const Instruction& instruction : prologue_) emit(instruction);
    emit({Opcode::Jump, 0});
    return std::move(out_);
  }

 private:
  std::vector<Instruction>& code() { return out_.program.code; }
  std::uint32_t here() { return static_cast<std::uint32_t>(code().size()); }

  std::uint32_t emit(const Instruction& instruction) {
    code().push_back(instruction);
    return here() - 1;
  }

  void landHere(std::uint32_t jump) { code()[jump].result = here(); }

  Register allocate(Register count) {
    auto& registers = out_.program.registers;
    registers.resize(registers.size() + count);
    return static_cast<Register>(registers.size()) - count;
  }

  void move(Register to, Register from, Type type) {
    for (Register part = 0; part < widthOf(type); ++part) {
      emit({Opcode::Move, to + part, from + part});
    }
  }

  // Expressions. Each computation has a register of its own.

  Register declare(Expr variable) {
    return out_.places[variable] = allocate(widthOf(variable.type()));
  }

  Register leaf(Expr expr) {
    if (const auto found = out_.places.find(expr); found != out_.places.end()) return found->second;
    const Register place = declare(expr);
    if (expr.op() != Op::Constant) {
      out_.inputs.push_back(expr);
      return place;
    }
    out_.program.registers[place] = expr.bits().real;
    if (isComplex(expr.type())) out_.program.registers[place + 1] = expr.bits().imag;
    return place;
  }

  Register value(Expr expr) {
    if (expr.operands().empty()) return leaf(expr);
    if (const auto found = computed_.find(expr); found != computed_.end()) return found->second;
    const Register place = compute(expr, expr.isLaunchInvariant() ? prologue_ : code());
    if (!expr.isLaunchInvariant()) (expr.isMutable() ? mutable_ : scoped_).push_back(expr);
    return computed_[expr] = place;
  }

  Register compute(Expr expr, std::vector<Instruction>& into) {
    std::array<Register, 3> in = {};
    for (std::size_t i = 0; i < expr.operands().size(); ++i) in[i] = value(expr[i]);
    const Register out = allocate(widthOf(expr.type()));
    const ir::Operation operation = {expr.op(), expr.type(), expr[0].type(), expr.tag()};
    if (expr.op() == Op::Complex) {
      into.push_back({Opcode::Move, out, in[0]});
      into.push_back({Opcode::Move, out + 1, in[1]});
    } else if (expr.op() == Op::Real || expr.op() == Op::Imag) {
      into.push_back({Opcode::Move, out, in[0] + (expr.op() == Op::Imag ? 1 : 0)});
    } else {
      // Only a `Select` has a second part.
      for (Register part = 0; part < widthOf(expr.type()); ++part) {
        into.push_back(
            {opcodeOf(operation), out + part, in[0], in[1] + part, in[2] + part, operation});
      }
    }
    return out;
  }

  void forget(std::vector<Expr>& exprs, std::size_t keep = 0) {
    for (; exprs.size() > keep; exprs.pop_back()) computed_.erase(exprs.back());
  }

  // Statements.

  void block(const ir::Block& statements) {
    const std::size_t mark = scoped_.size();
    forget(mutable_);
    for (const Stmt& stmt : statements) statement(stmt);
    forget(mutable_);
    forget(scoped_, mark);
  }

  void statement(const Stmt& stmt) {
    switch (stmt.kind) {
      case StmtKind::Let: return let(stmt.results[0], stmt.operands[0]);
      case StmtKind::Assign:
        move(leaf(stmt.target), value(stmt.operands[0]), stmt.target.type());
        return forget(mutable_);
      case StmtKind::If: return branch(stmt);
      case StmtKind::For: return countedLoop(stmt);
      case StmtKind::Loop: {
        const std::uint32_t top = here();
        block(stmt.body);
        emit({Opcode::Repeat, top});
        return;
      }
      case StmtKind::Scope:
        block(stmt.body);
        for (const std::uint32_t jump : exits_[stmt.label]) landHere(jump);
        exits_.erase(stmt.label);
        return;
      case StmtKind::Exit: return exits_[stmt.label].push_back(emit({Opcode::Jump}));
      default: return effect(stmt);
    }
  }

  void let(Expr variable, Expr initial) {
    const Register from = value(initial);
    if (variable.isMutable() || (initial.op() == Op::Variable && initial.isMutable())) {
      move(declare(variable), from, variable.type());
    } else {
      out_.places[variable] = from;
    }
  }

  void branch(const Stmt& stmt) {
    std::uint32_t skip = emit({Opcode::JumpUnless, 0, value(stmt.operands[0])});
    block(stmt.body);
    if (!stmt.otherwise.empty()) {
      const std::uint32_t over = emit({Opcode::Jump});
      landHere(skip);
      block(stmt.otherwise);
      skip = over;
    }
    landHere(skip);
  }

  void countedLoop(const Stmt& stmt) {
    const Expr index = stmt.results[0];
    const Register range = allocate(3);
    for (Register i = 0; i < 3; ++i) move(range + i, value(stmt.operands[i]), index.type());
    out_.places[index] = range;
    const Opcode enter = stage_ == Stage::Kernel ? Opcode::EnterRange : Opcode::EnterCountUp;
    const std::uint32_t skip = emit({enter, 0, range, 0, 0, {.result = index.type()}});
    block(stmt.body);
    // A loop of the source has a site, and an axis has none.
    const bool endsAtFailure = stage_ == Stage::Kernel && stmt.site != ir::SiteId::None;
    emit({Opcode::Advance, skip + 1, range, endsAtFailure ? 1U : 0U});
    landHere(skip);
  }

  void effect(const Stmt& stmt) {
    Effect effect = {stmt.kind, stmt.combine, stmt.array, stmt.site, stmt.otherArray, stmt.label};
    effect.text = stmt.text;
    effect.matrices = stmt.matrices;
    effect.isOfWarp = stmt.isOfWarp();
    effect.isZeroed = stmt.isZeroed;
    for (const Expr each : stmt.indices) effect.indices.push_back({value(each), each.type()});
    for (const Expr each : stmt.operands) effect.operands.push_back({value(each), each.type()});
    for (const Expr each : stmt.results) effect.results.push_back({declare(each), each.type()});
    const bool waits =
        stmt.kind == StmtKind::Barrier || stmt.kind == StmtKind::GridBarrier || stmt.isOfWarp();
    auto& effects = out_.program.effects;
    emit({waits ? Opcode::Suspend : Opcode::Perform, 0, static_cast<Register>(effects.size())});
    effects.push_back(std::move(effect));
  }

  Stage stage_;
  Translation out_;
  std::vector<Instruction> prologue_;  ///< Computes what is fixed for a launch.
  /// The operations whose registers are valid here. Those in `scoped_` last to the end of their
  /// block, and those in `mutable_` to the next assignment or edge of a block.
  std::unordered_map<Expr, Register> computed_;
  std::vector<Expr> scoped_;
  std::vector<Expr> mutable_;
  std::map<int, std::vector<std::uint32_t>> exits_;
};

}  // namespace

Translation translate(const ir::Block& block, Stage stage) { return Translator(stage).run(block); }

}  // namespace ndk::interp
