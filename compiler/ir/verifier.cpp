#include "compiler/ir/verifier.h"

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_set>

#include "compiler/ir/printer.h"
#include "compiler/ir/queries.h"
#include "compiler/support/invariant.h"

namespace ndk::ir {
namespace {

bool isArithmeticFloat(Type type) { return type == Type::Float32 || type == Type::Float64; }
bool isLogical(Type type) { return isInteger(type) || type == Type::Bool; }
bool isArithmetic(Type type) { return isLogical(type) || isArithmeticFloat(type); }
bool isOffset(Type type) { return type == Type::Int32 || type == Type::Int64; }

bool allAre(std::span<const Expr> exprs, Type type) {
  return std::ranges::all_of(exprs, [&](Expr expr) { return expr.type() == type; });
}

bool areExactly(std::span<const Expr> exprs, std::size_t count, Type type) {
  return exprs.size() == count && allAre(exprs, type);
}

bool isWellTypedMath(Expr expr) {
  using enum MathFunction;
  const auto operands = expr.operands();
  const Type type = expr[0].type();
  const bool onFloats = isArithmeticFloat(type) && expr.type() == type;
  switch (expr.function()) {
    case Popcount:
    case Clz:
    case Ctz: return isInteger(type) && areExactly(operands, 1, expr.type());
    case FrexpExponent:
      return isArithmeticFloat(type) && operands.size() == 1 && expr.type() == Type::Int32;
    case Ldexp: return onFloats && areExactly(operands.subspan(1), 1, Type::Int32);
    case Fma: return onFloats && areExactly(operands, 3, type);
    case Fmin:
    case Fmax:
    case Product:
    case Pow:
    case Hypot:
    case Atan2:
    case Fmod:
    case Copysign: return onFloats && areExactly(operands, 2, type);
    default: return onFloats && operands.size() == 1;
  }
}

/// `expr` has operands.
bool isWellTyped(Expr expr) {
  const auto operands = expr.operands();
  const Type type = expr.type();
  const Type first = expr[0].type();
  const bool isUnary = operands.size() == 1;
  const bool isBinary = areExactly(operands, 2, type);
  switch (expr.op()) {
    case Op::Neg: return isUnary && first == type && isArithmetic(type);
    case Op::Not: return isUnary && first == type && isLogical(type);
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
    case Op::Min:
    case Op::Max: return isBinary && isArithmetic(type);
    case Op::Rem:
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Shl:
    case Op::Shr: return isBinary && isInteger(type);
    case Op::And:
    case Op::Or:
    case Op::Xor: return isBinary && isLogical(type);
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le: return type == Type::Bool && areExactly(operands, 2, first) && isArithmetic(first);
    case Op::Select: return first == Type::Bool && areExactly(operands.subspan(1), 2, type);
    case Op::Convert: return isUnary && !isComplex(first) && !isComplex(type);
    case Op::Bitcast:
      return isUnary && sizeOf(first) == sizeOf(type) && !isComplex(first) && !isComplex(type);
    case Op::Complex: return isComplex(type) && areExactly(operands, 2, partOf(type));
    case Op::Real:
    case Op::Imag: return isUnary && isComplex(first) && type == partOf(first);
    case Op::Math: return isWellTypedMath(expr);
    case Op::Remap: return isBinary && isOffset(type) && expr.boundary() >= Boundary::Nearest;
    default: return false;
  }
}

bool appliesTo(Combine combine, Type type) {
  switch (combine) {
    case Combine::Min:
    case Combine::Max: return !isComplex(type);
    case Combine::Fmin:
    case Combine::Fmax: return isFloat(type);
    case Combine::And:
    case Combine::Or:
    case Combine::Xor:
    case Combine::Increment:
    case Combine::Decrement: return isLogical(type);
    default: return true;
  }
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : name_(kernel.name), arrays_(kernel.arrays), kernel_(&kernel) {
    for (const Array& array : arrays_) kernelArray(array);
    for (const Expr condition : kernel.given) launchInvariant(condition, Type::Bool);
    for (const Axis& axis : kernel.axes) {
      for (const Expr bound : {axis.begin, axis.end, axis.step}) {
        launchInvariant(bound, Type::Int64);
      }
      declare(axis.index);
      require(axis.index.type() == Type::Int64, "an axis's index is not int64");
    }
  }

  explicit Verifier(const Function& function)
      : name_(function.name), arrays_(function.arrays), function_(&function) {
    require(function.threads >= 1 && function.threads <= 1024, "a block has 1 to 1024 threads");
    for (const Array& array : arrays_) fixedShape(array);
    for (const Argument& each : function.arguments) argument(each);
    if (function.task) declare(function.task);
  }

  Verifier(const Stage& stage, std::span<const Array> arrays, std::span<const Dimension> steps)
      : name_(nameOfRole(stage.role)), arrays_(arrays), isStage_(true) {
    for (const Dimension& step : steps) declare(step.index);
    for (const Dimension& axis : stage.axes) {
      launchInvariant(axis.extent, Type::Int64);
      declare(axis.index);
    }
    if (stage.when) launchInvariant(stage.when, Type::Bool);
  }

  void block(const Block& statements) {
    const std::size_t exprMark = scoped_.size();
    const std::size_t localMark = locals_.size();
    for (const Stmt& stmt : statements) statement(stmt);
    leave(exprMark);
    locals_.resize(localMark);
  }

 private:
  void require(bool holds, const char* rule, const std::string& subject = {}) const {
    if (holds) return;
    throw InternalError("invalid IR in '" + name_ + "': " + rule +
                        (subject.empty() ? "" : " ('" + subject + "')"));
  }

  // Declarations.

  const Array& array(ArrayId id) const {
    require(static_cast<std::size_t>(id) < arrays_.size(), "an array does not exist");
    return arrays_[static_cast<std::size_t>(id)];
  }

  void fixedShape(const Array& array) const {
    if (array.space == Space::Parameter || array.space == Space::Temporary) return;
    if (array.space == Space::Local && function_ == nullptr) return;
    std::size_t count = 1;
    for (const Expr dim : array.shape) {
      require(dim && dim.integer().value_or(-1) >= 0, "a dim is not a constant", array.name);
      count *= static_cast<std::size_t>(dim.integer().value_or(0));
    }
    require(array.space != Space::Constant || array.contents.size() == count,
            "a constant's contents do not fill its shape", array.name);
  }

  void kernelArray(const Array& declared) {
    require(declared.space <= Space::Temporary, "only a pass makes this array", declared.name);
    fixedShape(declared);
    for (const Expr dim : declared.shape) launchInvariant(dim, Type::Int64);
    require(declared.boundary.empty() || declared.boundary.size() == declared.shape.size(),
            "boundary modes are not one for each dim", declared.name);
    if (std::ranges::count(declared.boundary, Boundary::Constant) != 0) {
      launchInvariant(declared.outside, declared.type);
    }
    if (declared.initial) launchInvariant(declared.initial, declared.type);
    if (declared.copyOf != ArrayId::None) {
      require(array(declared.copyOf).shape.size() == declared.shape.size(),
              "a copy differs from its source in rank", declared.name);
    }
  }

  void argument(const Argument& argument) {
    using Kind = rt::Word::Kind;
    if (argument.kind == Kind::Array || argument.kind == Kind::Temporary) {
      const Array& passed = array(argument.array);
      require(passed.space == (argument.kind == Kind::Array ? Space::Parameter : Space::Temporary),
              "an argument's array is in another space", passed.name);
    } else if (argument.kind != Kind::Latch && argument.kind != Kind::Tag) {
      declare(argument.variable);
      require(!isComplex(argument.variable.type()), "an argument is complex");
    }
  }

  void requireLatch() const {
    for (const auto kind : {rt::Word::Kind::Latch, rt::Word::Kind::Tag}) {
      require(std::ranges::count(function_->arguments, kind, &Argument::kind) == 1,
              "the latch or the tag is not an argument");
    }
  }

  // Expressions.

  void declare(Expr variable) {
    require(variable && variable.op() == Op::Variable, "a result is not a variable");
    require(declared_.insert(variable).second, "a variable is declared twice", variable.name());
    admit(variable);
  }

  void admit(Expr expr) {
    available_.insert(expr);
    scoped_.push_back(expr);
  }

  void leave(std::size_t mark) {
    for (; scoped_.size() > mark; scoped_.pop_back()) available_.erase(scoped_.back());
  }

  void use(Expr expr) {
    require(static_cast<bool>(expr), "an expression is null");
    if (available_.contains(expr)) return;
    const Op op = expr.op();
    if (op == Op::Variable) require(false, "a variable is used outside its scope", expr.name());
    if (op == Op::Size || op == Op::Scalar) {
      require(function_ == nullptr, "a size or a scalar input was not made an argument");
    }
    if (op == Op::ThreadIndex || op == Op::BlockIndex) requireGpu();
    for (const Expr operand : expr.operands()) use(operand);
    if (op >= Op::Neg && (expr.operands().empty() || !isWellTyped(expr))) {
      require(false, "an operation has the wrong types",
              "op " + std::to_string(static_cast<int>(op)) + " giving " +
                  std::string(nameOf(expr.type())));
    }
    admit(expr);
  }

  void launchInvariant(Expr expr, Type type) {
    use(expr);
    require(expr.isLaunchInvariant(), "a value of the signature varies within a launch");
    require(expr.type() == type, "a value of the signature has the wrong type");
  }

  void requireGpu() const {
    require(isStage_ || (function_ != nullptr && !function_->task),
            "threads are named outside a GPU function");
  }

  // Statements.

  void statement(const Stmt& stmt) {
    for (const Expr index : stmt.indices) use(index);
    for (const Expr operand : stmt.operands) use(operand);
    const std::size_t mark = scoped_.size();
    for (const Expr result : stmt.results) declare(result);
    if (kernel_ != nullptr) site(stmt);
    if (stmt.isAccess()) {
      access(stmt);
    } else if (stmt.kind >= StmtKind::If && stmt.kind <= StmtKind::Exit) {
      control(stmt);
      leave(mark);
    } else {
      simple(stmt);
    }
  }

  void site(const Stmt& stmt) {
    if (stmt.site == SiteId::None) {
      require(!stmt.isAccess() && stmt.kind != StmtKind::Assert, "a check has no site");
      return;
    }
    require(static_cast<std::size_t>(stmt.site) < kernel_->sites.size(), "a site does not exist");
    require(sites_.insert(stmt.site).second, "two statements share a site");
  }

  void simple(const Stmt& stmt) {
    const auto& operands = stmt.operands;
    switch (stmt.kind) {
      case StmtKind::Let:
        require(stmt.results.size() == 1, "a let declares one variable");
        return require(areExactly(operands, 1, stmt.results[0].type()),
                       "a variable differs from its value in type", stmt.results[0].name());
      case StmtKind::Assign:
        use(stmt.target);
        require(stmt.target.op() == Op::Variable && stmt.target.isMutable(),
                "an assignment's target is not a mutable variable");
        return require(areExactly(operands, 1, stmt.target.type()),
                       "a variable differs from its value in type", stmt.target.name());
      case StmtKind::Apply:
        require(function_ == nullptr, "an operator was not inlined");
        return require(stmt.userOperator >= 0 && operands.size() == 2 * stmt.results.size(),
                       "an operator takes two values for each that it gives");
      case StmtKind::Allocate:
        require(array(stmt.array).space == Space::Local ||
                    (kernel_ != nullptr && array(stmt.array).space == Space::Temporary),
                "only local arrays are allocated");
        fixedShape(array(stmt.array));
        return locals_.push_back(stmt.array);
      case StmtKind::Assert:
        require(function_ == nullptr, "an assertion was not lowered");
        return require(!operands.empty() && operands[0].type() == Type::Bool &&
                           (operands.size() == 1 ||
                            areExactly({operands.begin() + 1, operands.end()}, 1, Type::Int64)),
                       "an assertion takes one bool, and perhaps an item");
      case StmtKind::Print:
        for (const Expr operand : operands) {
          require(sizeOf(operand.type()) == 8 && !isComplex(operand.type()),
                  "a printed value is not a 64-bit number");
        }
        return;
      case StmtKind::Report:
        require(kernel_ == nullptr, "only lowering makes a report");
        if (function_ != nullptr) requireLatch();
        return require(!operands.empty() && operands.size() <= 1 + 3 * kMaxRank &&
                           allAre(operands, Type::Int64),
                       "a report takes a site and its values, all int64");
      case StmtKind::Shuffle:
        requireGpu();
        require(isStage_ || function_->threads % 32 == 0, "a shuffle needs whole warps");
        return require(stmt.results.size() == 1 && operands.size() == 2 &&
                           operands[0].type() == stmt.results[0].type() &&
                           operands[1].type() == Type::Int32,
                       "a shuffle takes a value and an int32 lane");
      case StmtKind::Barrier:
        requireGpu();
        return require(operands.empty() || areExactly(operands, 2, Type::Int32),
                       "the barrier of a group takes its number and its size");
      case StmtKind::GridBarrier:
        require(function_ != nullptr && !function_->task, "only a GPU function has a grid barrier");
        return require(
            operands.size() <= 1 && areExactly(operands, stmt.results.size(), Type::Bool),
            "a grid barrier takes a bool if it gives one");
      case StmtKind::Part:
        require(kernel_ != nullptr, "a part was not lowered");
        for (const Stmt& inner : stmt.body) statement(inner);
        return;
      case StmtKind::Swap:
        return require(!isStage_ && array(stmt.array).shape == array(stmt.otherArray).shape,
                       "a swap takes two buffers of one shape");
      default: return stmt.kind >= StmtKind::AwaitCopies ? ofTiles(stmt) : provisional(stmt);
    }
  }

  void ofTiles(const Stmt& stmt) const {
    requireGpu();
    const std::span operands = stmt.operands;
    const bool awaits = stmt.kind == StmtKind::AwaitCopies || stmt.kind == StmtKind::AwaitProducts;
    const std::size_t leading = awaits ? 1 : stmt.kind == StmtKind::StartProduct ? 2 : 6;
    require(operands.size() == leading + stmt.results.size() && stmt.results.size() % 4 == 0 &&
                std::ranges::equal(operands.subspan(leading), stmt.results, {}, &Expr::type,
                                   &Expr::type),
            "a matrix unit gives back the sums that it takes");
    require(!awaits || operands[0].integer(), "a wait takes a constant");
  }

  void provisional(const Stmt& stmt) {
    require(isStage_, "a statement that only a stage may have is outside one");
    for (const Stmt& inner : stmt.body) statement(inner);
    if (stmt.kind != StmtKind::GroupReduce) return;
    require(stmt.results.size() == 1 && areExactly(stmt.operands, 1, stmt.results[0].type()),
            "a group reduction takes one value and gives its like");
  }

  void control(const Stmt& stmt) {
    require(stmt.kind == StmtKind::If || stmt.otherwise.empty(), "only an if has two branches");
    if (stmt.kind == StmtKind::If) {
      require(areExactly(stmt.operands, 1, Type::Bool), "an if takes one bool");
    } else if (stmt.kind == StmtKind::For) {
      counted(stmt);
    } else if (stmt.kind == StmtKind::Exit) {
      require(std::ranges::count(labels_, stmt.label) == 1, "an exit is not inside one scope");
    }
    if (stmt.isLoop() && stmt.label != 0)
      require(isStage_ && std::ranges::count(labels_, stmt.label) == 1,
              "a loop is not inside the scope that its failure leaves");
    if (stmt.kind == StmtKind::Scope) labels_.push_back(stmt.label);
    block(stmt.body);
    block(stmt.otherwise);
    if (stmt.kind == StmtKind::Scope) labels_.pop_back();
  }

  void counted(const Stmt& loop) const {
    require(loop.results.size() == 1 && !loop.results[0].isMutable(),
            "a for has one index, which is not mutable");
    const Expr index = loop.results[0];
    require(areExactly(loop.operands, 3, index.type()) &&
                (function_ == nullptr ? index.type() == Type::Int64 : isOffset(index.type())),
            "a for's index or range has the wrong type", index.name());
    require(function_ == nullptr || loop.operands[2].integer().value_or(1) > 0,
            "a lowered for does not count up", index.name());
  }

  void access(const Stmt& stmt) const {
    const Array& target = array(stmt.array);
    if (function_ == nullptr) {
      require(areExactly(stmt.indices, target.shape.size(), Type::Int64),
              "an access needs one int64 index for each dim", target.name);
    } else {
      require(stmt.indices.size() == 1 && isOffset(stmt.indices[0].type()),
              "a lowered access needs one offset", target.name);
    }
    reachable(stmt, target);
    if (stmt.kind == StmtKind::Prefetch) return;
    if (stmt.kind == StmtKind::Address)
      return require(areExactly(stmt.results, 1, Type::UInt64), "an address is a uint64");
    if (stmt.kind == StmtKind::LoadMatrix || stmt.kind == StmtKind::CopyAsync) {
      return require(target.space == Space::Shared &&
                         (areExactly(stmt.results, 4, Type::UInt32) || stmt.operands.size() == 3),
                     "a tile moves to or from shared memory", target.name);
    }
    if (stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Store) {
      const auto& values = stmt.kind == StmtKind::Load ? stmt.results : stmt.operands;
      const std::size_t bytes = values.size() * static_cast<std::size_t>(sizeOf(target.type));
      require(allAre(values, target.type), "a value is not of the element type", target.name);
      require(std::has_single_bit(bytes) && bytes <= 16 && (values.size() == 1 || !kernel_),
              "an access has an impossible width", target.name);
    } else {
      update(stmt, target);
    }
  }

  void reachable(const Stmt& stmt, const Array& target) const {
    bool writable = target.space != Space::Constant;
    if (target.space == Space::Local) {
      require(std::ranges::count(locals_, stmt.array) != 0, "a local array is not in scope",
              target.name);
    } else if (target.space == Space::Shared) {
      requireGpu();
    } else if (writable && function_ == nullptr) {
      writable = !isInput(target);
    } else if (writable) {
      const auto passed = std::ranges::find(function_->arguments, stmt.array, &Argument::array);
      require(passed != function_->arguments.end(), "an array is not an argument", target.name);
      writable = !passed->readOnly;
    }
    require(writable || !stmt.isWrite(), "a read-only array is written", target.name);
  }

  void update(const Stmt& stmt, const Array& target) const {
    if (stmt.kind == StmtKind::Accumulate) {
      require(function_ == nullptr, "an accumulation was not lowered", target.name);
      require(stmt.operands.size() == 1 && stmt.results.empty() && stmt.combine <= Combine::User,
              "an accumulation takes one value and gives none", target.name);
    } else {
      require(isStage_ || stmt.kind == StmtKind::Atomic, "a group scan was not lowered",
              target.name);
      const std::size_t count = stmt.combine == Combine::CompareExchange ? 2 : 1;
      require(areExactly(stmt.operands, count, target.type) && stmt.results.size() <= 1 &&
                  allAre(stmt.results, target.type),
              "an atomic's values are not of the element type", target.name);
      if (function_ != nullptr && target.type == Type::Complex128) requireLatch();
    }
    require(appliesTo(stmt.combine, stmt.operands[0].type()),
            "an update does not apply to its type", target.name);
  }

  std::string name_;
  std::span<const Array> arrays_;
  const Kernel* kernel_ = nullptr;
  const Function* function_ = nullptr;
  bool isStage_ = false;

  std::unordered_set<Expr> declared_;
  /// The variables in scope, and the nodes known to use no others; `scoped_` lists them in order.
  std::unordered_set<Expr> available_;
  std::vector<Expr> scoped_;
  std::vector<ArrayId> locals_;
  std::vector<int> labels_;
  std::set<SiteId> sites_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).block(kernel.body); }
void verify(const Stage& stage, std::span<const Array> arrays, std::span<const Dimension> steps) {
  Verifier(stage, arrays, steps).block(stage.body);
}

void verify(const Function& function) { Verifier(function).block(function.body); }

}  // namespace ndk::ir
