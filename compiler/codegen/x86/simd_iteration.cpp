#include "compiler/codegen/x86/simd_iteration.h"

#include <algorithm>
#include <map>

#include "compiler/codegen/common/memory.h"
#include "compiler/codegen/x86/simd_memory.h"

namespace ndk::codegen {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using Statements = std::span<const Stmt>;

/// How many of the first `statements` store to one element and those that follow it.
std::size_t adjacentStores(Statements statements) {
  std::size_t count = 0;
  for (const Stmt& stmt : statements) {
    if (stmt.kind != StmtKind::Store || stmt.array != statements[0].array) break;
    const Expr index = stmt.indices[0];
    const bool follows = index.op() == Op::Add && index[0] == statements[0].indices[0] &&
                         index[1].is(static_cast<std::int64_t>(count));
    if (count > 0 && !follows) break;
    ++count;
  }
  return count;
}

/// A varying value is a vector, and any other a scalar. All but trifling code runs only while some
/// lane is active, which makes scalar accesses and loops safe.
class IterationEmitter {
 public:
  IterationEmitter(Builder& b, Expressions& values, const ir::Function& function,
                   const middle::SimdLoop& simd, BaseOf baseOf)
      : b_(b),
        values_(values),
        function_(function),
        simd_(simd),
        baseOf_(baseOf),
        progressions_(b, values, simd),
        maskType_(llvm::FixedVectorType::get(b.getInt1Ty(), simd.lanes)) {}

  void emitIteration(const Stmt& loop, Value* first, Value* mask) {
    const std::size_t scope = values_.enter();
    values_.declare(loop.results[0], b_.CreateAdd(splat(first), laneNumbers(first->getType())));
    progressions_.declare(loop.results[0], Progression{first, 1});
    emit(loop.body, mask);
    values_.leave(scope);
  }

 private:
  struct Scope {
    llvm::BasicBlock* end = nullptr;
    Value* departed = nullptr;  ///< Holds the mask of the lanes that wait at the end.
  };

  void leaveUnless(Value* condition, llvm::BasicBlock* target) {
    llvm::BasicBlock* next = b_.newBlock("active");
    b_.CreateCondBr(condition, next, target);
    b_.SetInsertPoint(next);
  }

  Value* splat(Value* value) { return b_.splat(value, simd_.lanes); }

  Value* laneNumbers(llvm::Type* type) {
    return b_.CreateStepVector(llvm::FixedVectorType::get(type, simd_.lanes));
  }

  Value* activeAnd(Value* condition) { return mask_ ? b_.CreateAnd(mask_, condition) : condition; }
  Value* active() { return mask_ ? mask_ : splat(b_.getTrue()); }

  Value* blend(Type type, Value* fresh, Value* old) {
    return b_.apply({Op::Select, type, Type::Bool}, {mask_, fresh, old});
  }

  /// The scopes around `stmt` that some lanes may leave from inside it.
  std::set<int> scopesLeftBy(const Stmt& stmt) const {
    if (stmt.kind == StmtKind::Exit && simd_.masked.contains(&stmt)) return {stmt.label};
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
      if (const std::size_t count = storeSideBySide(block.subspan(i))) {
        i += count - 1;
        continue;
      }
      emit(block[i]);
      if (!dropDeparted(block[i]) || middle::isTrifling(block.subspan(i + 1))) continue;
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
      case StmtKind::Prefetch:
        withLanes(stmt, [&](SimdAccess& access) { emitPrefetch(b_, access); });
        break;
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
    values_.declare(variable, simd_.varies(variable) ? splat(value) : value);
  }

  void let(const Stmt& stmt) {
    const Expr variable = stmt.results[0];
    if (simd_.varies(variable) && !variable.isMutable())
      progressions_.declare(variable, progressions_(stmt.operands[0]));
    declare(variable, values_.assignedBy(stmt));
  }

  void assign(const Stmt& stmt) {
    Value* value = values_.assignedBy(stmt);
    if (simd_.varies(stmt.target)) value = splat(value);
    if (mask_ && simd_.masked.contains(&stmt))
      value = blend(stmt.target.type(), value, values_(stmt.target));
    values_.assign(stmt.target, value);
  }

  /// The lanes' copies of an element lie side by side.
  void allocate(ir::ArrayId id) {
    std::int64_t bytes = std::int64_t{sizeOf(function_[id].type)} * simd_.lanes;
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
    return {b_.CreateInBoundsGEP(element, baseOf_(access.array), offsetOf(access)), type};
  }

  void withLanes(const Stmt& stmt, llvm::function_ref<void(SimdAccess&)> use) {
    const bool isOwn = simd_.ownArrays.contains(stmt.array);
    const auto offsets = [&] {
      const std::size_t scope = values_.enter();
      Value* result = splat(offsetOf(stmt));
      values_.leave(scope);
      if (!isOwn) return result;
      result = b_.CreateMul(result, Builder::integerLike(result, simd_.lanes));
      return b_.CreateAdd(result, laneNumbers(b_.getInt64Ty()));
    };
    SimdAccess access{.base = isOwn ? ownArrays_[stmt.array] : baseOf_(stmt.array),
                      .type = function_[stmt.array].type,
                      .lanes = simd_.lanes,
                      .mask = mask_,
                      .isNonTemporal = std::ranges::count(simd_.nonTemporal, &stmt) != 0,
                      .offsets = offsets};
    if (isOwn && !simd_.varies(stmt.indices[0])) {
      access.progression = {b_.CreateMul(offsetOf(stmt), b_.getInt64(simd_.lanes)), 1};
      access.mask = nullptr;
    } else if (!isOwn && stmt.indices[0].type() == Type::Int64) {
      access.progression = progressions_(stmt.indices[0]);
    }
    use(access);
  }

  void load(const Stmt& stmt) {
    const auto count = static_cast<int>(stmt.results.size());
    std::vector<Value*> loaded;
    if (!simd_.varies(stmt.indices[0]) && !simd_.ownArrays.contains(stmt.array)) {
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
    if (!simd_.varies(stmt.indices[0]) && !simd_.varies(stmt.operands[0]) &&
        !simd_.ownArrays.contains(stmt.array)) {
      return emitStore(b_, scalarPlaceOf(stmt), value);
    }
    withLanes(stmt, [&](SimdAccess& access) {
      // A whole store to the lanes' own array lets it live in registers.
      if (mask_ && !access.mask) value = blend(access.type, value, emitLoad(b_, access));
      emitStore(b_, access, splat(value));
    });
  }

  /// If the first few `statements` fill a run of memory between them, as the parts of a point do,
  /// makes one store of them and gives their number.
  std::size_t storeSideBySide(Statements statements) {
    const std::size_t count = adjacentStores(statements);
    if (count < 2 || mask_ || simd_.ownArrays.contains(statements[0].array) ||
        !simd_.varies(statements[0].indices[0]))
      return 0;
    llvm::SmallVector<Value*, 4> vectors;
    for (const Stmt& store : statements.first(count))
      vectors.push_back(splat(values_(store.operands[0])));
    bool isDone = false;
    withLanes(statements[0],
              [&](SimdAccess& access) { isDone = emitInterleavingStore(b_, access, vectors); });
    return isDone ? count : 0;
  }

  void branch(const Stmt& stmt) {
    Value* condition = values_(stmt.operands[0]);
    if (simd_.varies(stmt.operands[0])) {
      emitIfActive(stmt.body, activeAnd(condition));
      emitIfActive(stmt.otherwise, activeAnd(b_.CreateNot(condition)));
      return;
    }
    values_.when(condition, [&] { emit(stmt.body, mask_); }, recordsFailure(stmt.body));
    if (!stmt.otherwise.empty())
      values_.when(b_.CreateNot(condition), [&] { emit(stmt.otherwise, mask_); });
  }

  bool recordsFailure(Statements block) const {
    return !simd_.record.empty() && !block.empty() && block[0].target == simd_.record[0];
  }

  void emitIfActive(Statements block, Value* mask) {
    const bool isRare = recordsFailure(block);
    if (!isRare && middle::isTrifling(block)) return emit(block, mask);
    values_.when(b_.anyLane(mask), [&] { emit(block, mask); }, isRare);
  }

  /// The variable is its first value plus a distance, which is the same in all lanes if the step
  /// is.
  void countedLoop(const Stmt& stmt) {
    const Expr variable = stmt.results[0];
    const Type type = variable.type();
    const auto range = values_(stmt.operands);
    const bool diverges = simd_.varies(variable) || simd_.varies(stmt.operands[1]);
    Progressions::Result progression;
    if (!simd_.varies(stmt.operands[2])) progression = progressions_(stmt.operands[0]);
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
    b_.setUnrolling(b_.CreateBr(top), stmt.isVectorLoop() ? 0 : stmt.unroll);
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
    if (simd_.divergentScopes.contains(stmt.label)) {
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
    if (simd_.masked.contains(&stmt)) {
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
  const middle::SimdLoop& simd_;
  BaseOf baseOf_;
  Progressions progressions_;
  llvm::Type* maskType_;
  Value* mask_ = nullptr;  ///< The active lanes; null for all.
  std::map<int, Scope> scopes_;
  std::map<ir::ArrayId, llvm::AllocaInst*> ownArrays_;
};

}  // namespace

void emitSimdIteration(Builder& b, Expressions& values, const ir::Function& function,
                       const Stmt& loop, const middle::SimdLoop& simd, BaseOf baseOf, Value* first,
                       Value* mask) {
  IterationEmitter(b, values, function, simd, baseOf).emitIteration(loop, first, mask);
}

}  // namespace ndk::codegen
