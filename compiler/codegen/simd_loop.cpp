#include "compiler/codegen/simd_loop.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <map>

#include "compiler/codegen/memory.h"
#include "compiler/codegen/simd_memory.h"

namespace ndk::codegen {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using Statements = std::span<const Stmt>;

/// Whether `statements` are harmless with no lane active, and cost less than a branch around them.
bool isTrifling(Statements statements) {
  constexpr std::size_t kMostStatements = 8;
  const auto isSlow = [](Expr node) {
    return (node.op() >= Op::Div && node.op() <= Op::Mod) ||
           (node.op() == Op::Math && node.function() >= ir::MathFunction::Sqrt &&
            node.function() <= ir::MathFunction::Lgamma);
  };
  return statements.size() <= kMostStatements &&
         std::ranges::all_of(statements, [&](const Stmt& stmt) {
           const bool computes = stmt.kind == StmtKind::Let || stmt.kind == StmtKind::Assign;
           return stmt.kind == StmtKind::Exit || (computes && !anyNode(stmt.operands[0], isSlow));
         });
}

/// What the other lanes of a reduction start from, when the first has `start`.
Value* neutralFor(Op op, Value* start) {
  llvm::Type* type = start->getType();
  if (op != Op::Add && op != Op::Xor && op != Op::Mul) return start;
  if (type->isIntegerTy()) return llvm::ConstantInt::get(type, op == Op::Mul ? 1 : 0);
  return llvm::ConstantFP::get(type, op == Op::Mul ? 1.0 : -0.0);
}

/// A varying value is a vector, and any other a scalar. All but trifling code runs only while some
/// lane is active, which makes scalar accesses and loops safe.
class SimdEmitter {
 public:
  SimdEmitter(Builder& b, Expressions& values, const ir::Function& function, const SimdPlan& plan,
              const SimdHost& host)
      : b_(b),
        values_(values),
        function_(function),
        plan_(plan),
        host_(host),
        progressions_(b, values, plan),
        maskType_(llvm::FixedVectorType::get(b.getInt1Ty(), plan.lanes)) {}

  void emitLoop(const Stmt& loop) {
    Value* begin = values_(loop.operands[0]);
    Value* end = values_(loop.operands[1]);
    when(b_.CreateICmpSLT(begin, end), [&] {
      Value* count = b_.CreateSub(end, begin);
      openPartials();
      // One masked copy of a large body is nearly as fast as two copies, and compiles sooner.
      constexpr int kLargeBody = 200;
      if (plan_.size > kLargeBody && b_.processor().vectorBits == 512) {
        emitRounds(loop, begin, count, true);
        return closePartials();
      }
      const Rounds whole = wholeRounds(loop, begin, count);
      when(b_.CreateIsNotNull(whole.count),
           [&] { emitRounds(loop, whole.begin, whole.count, false); });
      const bool masks = masksPay(loop);
      if (!masks) closePartials();
      forEachRest({begin, count}, whole, [&](Rounds rest) {
        if (!masks) return host_.emitScalar(rest.begin, b_.CreateAdd(rest.begin, rest.count));
        if (plan_.streamed.empty()) return emitRound(loop, rest.begin, firstLanes(rest.count));
        emitRounds(loop, rest.begin, rest.count, true);
      });
      if (masks) closePartials();
    });
  }

 private:
  struct Scope {
    llvm::BasicBlock* end = nullptr;
    Value* departed = nullptr;  ///< Holds the mask of the lanes that wait at the end.
  };

  struct Rounds {
    Value* begin = nullptr;
    Value* count = nullptr;
  };

  /// Those that fill vectors. A cache line that is only partly streamed is very slow to write, so
  /// they also fill the lines of the first stream.
  Rounds wholeRounds(const Stmt& loop, Value* begin, Value* count) {
    constexpr unsigned kLine = 64;
    if (plan_.streamed.empty())
      return {begin, b_.CreateAnd(count, ~std::uint64_t{plan_.lanes - 1})};
    const std::size_t scope = values_.enter();
    values_.declare(loop.results[0], begin);
    const Place first = scalarPlaceOf(*plan_.streamed[0]);
    values_.leave(scope);
    const unsigned bytes = sizeOf(first.type);
    Value* gap =
        b_.CreateAnd(b_.CreateNeg(b_.CreatePtrToInt(first.address, count->getType())), kLine - 1);
    Value* skipped = b_.binary(Op::Min, Type::UInt64, count,
                               b_.CreateUDiv(gap, Builder::integerLike(gap, bytes)));
    const std::uint64_t unit = std::max(plan_.lanes, kLine / bytes);
    return {b_.CreateAdd(begin, skipped), b_.CreateAnd(b_.CreateSub(count, skipped), ~(unit - 1))};
  }

  /// Emits one copy of the code for what is left of `all` after `whole`, and before it.
  void forEachRest(Rounds all, Rounds whole, llvm::function_ref<void(Rounds)> emitRest) {
    const auto emitUnlessEmpty = [&](Value* begin, Value* end) {
      when(b_.CreateICmpNE(begin, end), [&] { emitRest({begin, b_.CreateSub(end, begin)}); });
    };
    Value* after = b_.CreateAdd(whole.begin, whole.count);
    Value* end = b_.CreateAdd(all.begin, all.count);
    if (whole.begin == all.begin) return emitUnlessEmpty(after, end);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("rest");
    b_.continueIn(top);
    llvm::PHINode* isHead = b_.CreatePHI(b_.getInt1Ty(), 2);
    Value* from = b_.CreateSelect(isHead, all.begin, after);
    emitUnlessEmpty(from, b_.CreateSelect(isHead, whole.begin, end));
    isHead->addIncoming(b_.getTrue(), before);
    isHead->addIncoming(b_.getFalse(), b_.GetInsertBlock());
    llvm::BasicBlock* done = b_.newBlock("endrest");
    b_.setUnrolling(b_.CreateCondBr(isHead, top, done), 1);
    b_.SetInsertPoint(done);
  }

  /// Without an instruction for it, a masked access is a branch for each lane. That is worth it
  /// only to share a loop among a few lanes.
  bool masksPay(const Stmt& loop) const {
    const auto iterates = [](const Stmt& stmt) {
      return stmt.kind == StmtKind::For || stmt.kind == StmtKind::Loop;
    };
    return b_.processor().hasMaskedMoves(plan_.narrowestAccess) ||
           (plan_.lanes <= 16 && ir::anyStmt(loop.body, iterates));
  }

  void when(Value* condition, llvm::function_ref<void()> emitBody, bool isRare = false) {
    llvm::BasicBlock* then = b_.newBlock("then");
    llvm::BasicBlock* done = b_.newBlock("endif");
    b_.CreateCondBr(
        condition, then, done,
        isRare ? llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights() : nullptr);
    b_.SetInsertPoint(then);
    const std::size_t scope = values_.enter();
    emitBody();
    values_.leave(scope);
    b_.continueIn(done);
  }

  void leaveUnless(Value* condition, llvm::BasicBlock* target) {
    llvm::BasicBlock* next = b_.newBlock("active");
    b_.CreateCondBr(condition, next, target);
    b_.SetInsertPoint(next);
  }

  Value* splat(Value* value) { return b_.splat(value, plan_.lanes); }

  Value* laneNumbers(llvm::Type* type) {
    return b_.CreateStepVector(llvm::FixedVectorType::get(type, plan_.lanes));
  }

  /// `count` is at most the number of lanes.
  Value* firstLanes(Value* count) {
    count = b_.CreateZExtOrTrunc(count, b_.getInt32Ty());
    return b_.CreateICmpSLT(laneNumbers(count->getType()), splat(count));
  }

  Value* activeAnd(Value* condition) { return mask_ ? b_.CreateAnd(mask_, condition) : condition; }
  Value* active() { return mask_ ? mask_ : splat(b_.getTrue()); }

  Value* blend(Type type, Value* fresh, Value* old) {
    return b_.apply({Op::Select, type, Type::Bool}, {mask_, fresh, old});
  }

  /// Runs `count` iterations, which is not 0, and unless `masked` is a multiple of the lanes.
  void emitRounds(const Stmt& loop, Value* begin, Value* count, bool masked) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("simd");
    b_.continueIn(top);
    llvm::PHINode* done = b_.CreatePHI(begin->getType(), 2);
    Value* lanes = Builder::integerLike(begin, plan_.lanes);
    Value* left = b_.CreateSub(count, done);
    emitRound(loop, b_.CreateAdd(begin, done),
              masked ? firstLanes(b_.binary(Op::Min, Type::UInt64, left, lanes)) : nullptr);
    Value* next = b_.CreateAdd(done, lanes);
    done->addIncoming(Builder::integerLike(begin, 0), before);
    done->addIncoming(next, b_.GetInsertBlock());
    llvm::BasicBlock* after = b_.newBlock("endsimd");
    Value* more = masked ? b_.CreateICmpUGT(left, lanes) : b_.CreateICmpNE(next, count);
    b_.setUnrolling(b_.CreateCondBr(more, top, after), 1);
    b_.SetInsertPoint(after);
  }

  void emitRound(const Stmt& loop, Value* first, Value* mask) {
    const std::size_t scope = values_.enter();
    values_.declare(loop.results[0], b_.CreateAdd(splat(first), laneNumbers(first->getType())));
    progressions_.declare(loop.results[0], Progression{first, 1});
    emit(loop.body, mask);
    values_.leave(scope);
  }

  /// Gives each lane its own copy of the outer variables that the loop sets.
  void openPartials() {
    const auto open = [&](Expr variable, Value* start) {
      outerSlots_[variable] = values_.slotOf(variable);
      values_.declare(variable, start);
    };
    for (const Expr cell : plan_.record) open(cell, splat(values_(cell)));
    for (const SimdPlan::Reduction& sum : plan_.reductions) {
      open(sum.variable, byParts(values_(sum.variable), [&](Value* start) {
             return b_.CreateInsertElement(splat(neutralFor(sum.combine.op, start)), start,
                                           std::uint64_t{0});
           }));
    }
  }

  void closePartials() {
    const auto close = [&](Expr variable, Value* value) {
      values_.moveTo(variable, outerSlots_[variable]);
      values_.assign(variable, value);
    };
    if (!plan_.record.empty()) {
      Value* failed = b_.CreateIsNotNeg(values_(plan_.record[0]));
      Value* numbers = laneNumbers(b_.getInt32Ty());
      Value* lane = b_.CreateIntMaxReduce(b_.CreateSelect(failed, numbers, splat(b_.getInt32(0))));
      for (const Expr cell : plan_.record)
        close(cell, b_.CreateExtractElement(values_(cell), lane));
    }
    for (const SimdPlan::Reduction& sum : plan_.reductions) {
      close(sum.variable, byParts(values_(sum.variable), [&](Value* partials) {
              for (unsigned half = plan_.lanes / 2; half != 0; half /= 2) {
                Value* low = b_.slice(partials, 0, half);
                partials = b_.apply(sum.combine, {low, b_.slice(partials, half, half)});
              }
              return b_.CreateExtractElement(partials, std::uint64_t{0});
            }));
    }
  }

  /// Maps a real value, or each part of a complex one.
  Value* byParts(Value* value, llvm::function_ref<Value*(Value*)> map) {
    if (!value->getType()->isStructTy()) return map(value);
    Value* real = map(b_.real(value));
    return b_.complex(real, map(b_.imag(value)));
  }

  /// The scopes around `stmt` that some lanes may leave from inside it.
  std::set<int> scopesLeftBy(const Stmt& stmt) const {
    if (stmt.kind == StmtKind::Exit && plan_.masked.contains(&stmt)) return {stmt.label};
    std::set<int> labels;
    for (const Stmt& inner : stmt.body) labels.merge(scopesLeftBy(inner));
    for (const Stmt& inner : stmt.otherwise) labels.merge(scopesLeftBy(inner));
    if (stmt.kind == StmtKind::Scope) labels.erase(stmt.label);
    return labels;
  }

  /// Takes the lanes that have left by way of `stmt` out of the mask. False if none can have.
  bool dropDeparted(const Stmt& stmt) {
    const std::set<int> labels = scopesLeftBy(stmt);
    for (const int label : labels)
      mask_ = activeAnd(b_.CreateNot(b_.CreateLoad(maskType_, scopes_[label].departed)));
    return !labels.empty();
  }

  void emit(Statements block, Value* mask) {
    Value* outer = std::exchange(mask_, mask);
    const std::size_t scope = values_.enter();
    llvm::BasicBlock* end = nullptr;
    for (std::size_t i = 0; i < block.size(); ++i) {
      emit(block[i]);
      if (!dropDeparted(block[i]) || isTrifling(block.subspan(i + 1))) continue;
      if (!end) end = b_.newBlock("idle");
      leaveUnless(b_.anyLane(mask_), end);
    }
    if (end) b_.continueIn(end);
    values_.leave(scope);
    mask_ = outer;
  }

  void emit(const Stmt& stmt) {
    switch (stmt.kind) {
      case StmtKind::Let: let(stmt); break;
      case StmtKind::Assign: assign(stmt); break;
      case StmtKind::Load: load(stmt); break;
      case StmtKind::Store: store(stmt); break;
      case StmtKind::Allocate: allocate(stmt.array); break;
      case StmtKind::If: branch(stmt); break;
      case StmtKind::For: countedLoop(stmt); break;
      case StmtKind::Loop: endlessLoop(stmt); break;
      case StmtKind::Scope: scope(stmt); break;
      default: exit(stmt);
    }
  }

  void declare(Expr variable, Value* value) {
    values_.declare(variable, plan_.varies(variable) ? splat(value) : value);
  }

  void let(const Stmt& stmt) {
    const Expr variable = stmt.results[0];
    if (plan_.varies(variable) && !variable.isMutable())
      progressions_.declare(variable, progressions_(stmt.operands[0]));
    declare(variable, values_.assignedBy(stmt));
  }

  void assign(const Stmt& stmt) {
    Value* value = values_.assignedBy(stmt);
    if (plan_.varies(stmt.target)) value = splat(value);
    if (mask_ && plan_.masked.contains(&stmt))
      value = blend(stmt.target.type(), value, values_(stmt.target));
    values_.assign(stmt.target, value);
  }

  /// The lanes' copies of an element lie side by side.
  void allocate(ir::ArrayId id) {
    std::int64_t bytes = std::int64_t{sizeOf(function_[id].type)} * plan_.lanes;
    for (const Expr dim : function_[id].shape) bytes *= dim.integer().value_or(0);
    llvm::AllocaInst*& copies = ownArrays_[id];
    if (!copies) copies = b_.allocate(llvm::ArrayType::get(b_.getInt8Ty(), bytes));
    copies->setAlignment(llvm::Align(64));
    b_.CreateMemSet(copies, b_.getInt8(0), bytes, llvm::Align(64));
  }

  Value* offsetOf(const Stmt& access) {
    Value* offset = values_(access.indices[0]);
    return b_.CreateSExt(offset, offset->getType()->getWithNewBitWidth(64));
  }

  Place scalarPlaceOf(const Stmt& access) {
    const Type type = function_[access.array].type;
    llvm::Type* element = llvm::ArrayType::get(b_.getInt8Ty(), sizeOf(type));
    return {b_.CreateInBoundsGEP(element, host_.baseOf(access.array), offsetOf(access)), type};
  }

  void withLanes(const Stmt& stmt, llvm::function_ref<void(SimdAccess&)> use) {
    const bool isOwn = plan_.ownArrays.contains(stmt.array);
    const auto offsets = [&] {
      const std::size_t scope = values_.enter();
      Value* result = splat(offsetOf(stmt));
      values_.leave(scope);
      if (!isOwn) return result;
      result = b_.CreateMul(result, Builder::integerLike(result, plan_.lanes));
      return b_.CreateAdd(result, laneNumbers(b_.getInt64Ty()));
    };
    SimdAccess access{.base = isOwn ? ownArrays_[stmt.array] : host_.baseOf(stmt.array),
                      .type = function_[stmt.array].type,
                      .lanes = plan_.lanes,
                      .mask = mask_,
                      .streams = std::ranges::count(plan_.streamed, &stmt) != 0,
                      .offsets = offsets};
    if (isOwn && !plan_.varies(stmt.indices[0])) {
      access.progression = {b_.CreateMul(offsetOf(stmt), b_.getInt64(plan_.lanes)), 1};
      access.mask = nullptr;
    } else if (!isOwn && stmt.indices[0].type() == Type::Int64) {
      access.progression = progressions_(stmt.indices[0]);
    }
    use(access);
  }

  void load(const Stmt& stmt) {
    const auto count = static_cast<int>(stmt.results.size());
    std::vector<Value*> loaded;
    if (!plan_.varies(stmt.indices[0]) && !plan_.ownArrays.contains(stmt.array)) {
      loaded = emitLoad(b_, scalarPlaceOf(stmt), count);
    } else {
      withLanes(stmt, [&](SimdAccess& access) {
        loaded =
            count == 1 ? std::vector{emitLoad(b_, access)} : emitTransposingLoad(b_, access, count);
      });
    }
    for (int k = 0; k < count; ++k) declare(stmt.results[k], loaded[k]);
  }

  void store(const Stmt& stmt) {
    Value* value = values_(stmt.operands[0]);
    if (!plan_.varies(stmt.indices[0]) && !plan_.varies(stmt.operands[0]) &&
        !plan_.ownArrays.contains(stmt.array)) {
      return emitStore(b_, scalarPlaceOf(stmt), value);
    }
    withLanes(stmt, [&](SimdAccess& access) {
      // A whole store to the lanes' own array lets it live in registers.
      if (mask_ && !access.mask) value = blend(access.type, value, emitLoad(b_, access));
      emitStore(b_, access, splat(value));
    });
  }

  void branch(const Stmt& stmt) {
    Value* condition = values_(stmt.operands[0]);
    if (plan_.varies(stmt.operands[0])) {
      emitIfActive(stmt.body, activeAnd(condition));
      emitIfActive(stmt.otherwise, activeAnd(b_.CreateNot(condition)));
      return;
    }
    when(condition, [&] { emit(stmt.body, mask_); }, recordsFailure(stmt.body));
    if (!stmt.otherwise.empty())
      when(b_.CreateNot(condition), [&] { emit(stmt.otherwise, mask_); });
  }

  bool recordsFailure(Statements block) const {
    return !plan_.record.empty() && !block.empty() && block[0].target == plan_.record[0];
  }

  void emitIfActive(Statements block, Value* mask) {
    const bool isRare = recordsFailure(block);
    if (!isRare && isTrifling(block)) return emit(block, mask);
    when(b_.anyLane(mask), [&] { emit(block, mask); }, isRare);
  }

  /// The variable is its first value plus a distance, which is the same in all lanes if the step
  /// is.
  void countedLoop(const Stmt& stmt) {
    const Expr variable = stmt.results[0];
    const Type type = variable.type();
    const auto range = values_(stmt.operands);
    const bool diverges = plan_.varies(variable) || plan_.varies(stmt.operands[1]);
    Progressions::Result progression;
    if (!plan_.varies(stmt.operands[2])) progression = progressions_(stmt.operands[0]);
    Value* outer = mask_;
    Value* entering = active();
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("for");
    llvm::BasicBlock* done = b_.newBlock("endfor");
    b_.continueIn(top);
    llvm::PHINode* distance = b_.CreatePHI(range[2]->getType(), 2);
    llvm::PHINode* running = diverges ? b_.CreatePHI(maskType_, 2) : nullptr;
    Value* index = b_.binary(Op::Add, type, range[0], distance);
    Value* inRange = b_.binary(Op::Lt, type, index, range[1]);
    if (diverges) {
      mask_ = b_.CreateAnd(running, inRange);
    } else {
      leaveUnless(inRange, done);
    }
    if (dropDeparted(stmt) || diverges) leaveUnless(b_.anyLane(mask_), done);

    const std::size_t scope = values_.enter();
    values_.declare(variable, index);
    if (progression) progression->first = b_.CreateAdd(progression->first, distance);
    progressions_.declare(variable, progression);
    emit(stmt.body, mask_);
    values_.leave(scope);
    distance->addIncoming(Builder::integerLike(distance, 0), before);
    distance->addIncoming(b_.CreateAdd(distance, range[2]), b_.GetInsertBlock());
    if (diverges) {
      running->addIncoming(entering, before);
      running->addIncoming(mask_, b_.GetInsertBlock());
    }
    b_.setUnrolling(b_.CreateBr(top), stmt.acrossItems ? 0 : stmt.unroll);
    resumeIn(done);
    mask_ = outer;
  }

  void endlessLoop(const Stmt& stmt) {
    Value* outer = mask_;
    llvm::BasicBlock* top = b_.newBlock("loop");
    llvm::BasicBlock* done = b_.newBlock("endloop");
    b_.continueIn(top);
    if (dropDeparted(stmt)) leaveUnless(b_.anyLane(mask_), done);
    emit(stmt.body, mask_);
    b_.CreateBr(top);
    resumeIn(done);
    mask_ = outer;
  }

  void resumeIn(llvm::BasicBlock* block) {
    block->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(block);
  }

  void scope(const Stmt& stmt) {
    Scope inner{b_.newBlock("endscope")};
    if (plan_.divergentScopes.contains(stmt.label)) {
      inner.departed = b_.allocate(maskType_, "departed");
      b_.CreateStore(splat(b_.getFalse()), inner.departed);
    }
    const Scope outer = std::exchange(scopes_[stmt.label], inner);
    emit(stmt.body, mask_);
    scopes_[stmt.label] = outer;
    b_.continueIn(inner.end);
  }

  void exit(const Stmt& stmt) {
    const Scope& scope = scopes_[stmt.label];
    if (plan_.masked.contains(&stmt)) {
      Value* earlier = b_.CreateLoad(maskType_, scope.departed);
      b_.CreateStore(b_.CreateOr(earlier, active()), scope.departed);
      return;
    }
    b_.CreateBr(scope.end);
    b_.SetInsertPoint(b_.newBlock("unreachable"));
  }

  Builder& b_;
  Expressions& values_;
  const ir::Function& function_;
  const SimdPlan& plan_;
  const SimdHost& host_;
  Progressions progressions_;
  llvm::Type* maskType_;
  Value* mask_ = nullptr;  ///< The active lanes; null for all.
  std::map<int, Scope> scopes_;
  std::map<ir::ArrayId, llvm::AllocaInst*> ownArrays_;
  std::unordered_map<Expr, llvm::AllocaInst*> outerSlots_;
};

}  // namespace

void emitSimdLoop(Builder& b, Expressions& values, const ir::Function& function, const Stmt& loop,
                  const SimdPlan& plan, const SimdHost& host) {
  SimdEmitter(b, values, function, plan, host).emitLoop(loop);
}

}  // namespace ndk::codegen
