#include "compiler/codegen/common/emitter.h"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "compiler/codegen/common/expressions.h"
#include "compiler/codegen/common/memory.h"
#include "compiler/codegen/common/print.h"
#include "compiler/codegen/math/vector_math.h"
#include "compiler/codegen/nvptx/barriers.h"
#include "compiler/codegen/nvptx/matrix_unit.h"
#include "compiler/codegen/x86/simd_loop.h"
#include "compiler/codegen/x86/stop_checks.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/traverse.h"
#include "compiler/support/invariant.h"

namespace ndk::codegen {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;
using WordKind = rt::Word::Kind;
namespace intrinsic = llvm::Intrinsic;

std::uint64_t elementsOf(const ir::Array& array) {
  std::uint64_t count = 1;
  for (Expr dim : array.shape) {
    invariant(dim.integer().has_value(), "a local or shared array has no constant size");
    count *= static_cast<std::uint64_t>(*dim.integer());
  }
  return count;
}

std::string bytesOf(const ir::Array& array) {
  std::string bytes;
  const auto size = static_cast<std::size_t>(sizeOf(partOf(array.type)));
  for (const Bits& element : array.contents) {
    bytes.append(reinterpret_cast<const char*>(&element.real), size);
    if (isComplex(array.type)) bytes.append(reinterpret_cast<const char*>(&element.imag), size);
  }
  return bytes;
}

/// Translates the statements of one function.
class Emitter {
 public:
  Emitter(llvm::Function& target, const ir::Function& function, Processor processor)
      : function_(function),
        b_(target, processor, function.strict, function.fast),
        values_(b_, function.threads),
        arrays_(function.arrays.size()) {
    for (std::size_t i = 0; i < function.arguments.size(); ++i)
      bind(function.arguments[i], target.getArg(i));
    ir::forEachStmt(function.body, [&](const Stmt& stmt) {
      if (stmt.kind == StmtKind::Atomic &&
          (stmt.combine != ir::Combine::Add || !stmt.results.empty())) {
        storageOf(stmt.array).onlySummed = false;
      }
    });
  }

  void emitThread() {
    if (ir::contains(function_.body, StmtKind::GridBarrier)) gridBarriers_.emplace(b_);
    ir::forEachStmt(function_.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Swap) return;
      for (Storage* storage : {&storageOf(stmt.array), &storageOf(stmt.otherArray)}) {
        if (storage->cell == nullptr)
          b_.CreateStore(storage->base, storage->cell = b_.allocate(storage->base->getType()));
      }
    });
    emit(function_.body);
    b_.CreateRetVoid();
  }

  /// `stop` is the address of the stop flag, or null.
  void emitTasks(Value* begin, Value* end, Value* stop) {
    if (stop != nullptr) markStopFlag(b_, stop);
    record_ = middle::failureRecordOf(function_);
    ir::forEachStmt(function_.body, [&](const Stmt& stmt) { prepareVectors(stmt); });
    emitCounted(function_.task, {begin, end, b_.getInt64(1)}, function_.body, 1);
    // Nothing else orders non-temporal stores before the news that the tasks are done.
    if (std::ranges::any_of(vectorLoops_,
                            [](const auto& simd) { return !simd.second.nonTemporal.empty(); }))
      b_.CreateIntrinsic(intrinsic::x86_sse_sfence, {});
    b_.CreateRetVoid();
  }

 private:
  struct Storage {
    Value* base = nullptr;
    bool readOnly = false;
    bool onlySummed = true;
    Value* cell = nullptr;  ///< Holds the present address of a buffer that is swapped.
  };

  Storage& storageOf(ir::ArrayId array) { return arrays_[static_cast<std::size_t>(array)]; }

  void prepareVectors(const Stmt& loop) {
    if (!loop.isVectorLoop()) return;
    middle::SimdLoop simd = middle::planSimdLoop(function_, loop, b_.processor().vectorBits);
    if (simd.obstacle) return;
    for (const Expr node : simd.varying) {
      if (node.op() == ir::Op::Math && hasOwnVectorForm(node.function()))
        values_.matchVectors(node.function());
    }
    vectorLoops_.emplace(&loop, std::move(simd));
  }

  void bind(const ir::Argument& argument, Value* word) {
    if (argument.kind == WordKind::Latch) {
      latch_ = word;
    } else if (argument.kind == WordKind::Tag) {
      tag_ = word;
    } else if (argument.kind == WordKind::Array || argument.kind == WordKind::Temporary) {
      storageOf(argument.array) = {word, argument.readOnly};
    } else {
      const Type type = argument.variable.type();
      values_.declare(argument.variable,
                      b_.fromBits(b_.CreateTrunc(word, b_.bitsTypeOf(type)), type));
    }
  }

  llvm::Type* elementTypeOf(const ir::Array& array) {
    return array.type == Type::Bool ? b_.getInt8Ty() : b_.typeOf(array.type);
  }

  /// Makes the storage of an array that is not an argument.
  Value* define(const ir::Array& array) {
    if (array.space == ir::Space::Constant) return b_.constantData(bytesOf(array));
    if (array.isDynamic) return dynamicSharedMemory(b_);
    const bool shared = array.space == ir::Space::Shared && b_.isGpu();
    if (!shared && array.space != ir::Space::Local)
      throw InternalError("the array " + array.name + " has no argument");
    auto* type =
        llvm::ArrayType::get(elementTypeOf(array), std::max<std::uint64_t>(elementsOf(array), 1));
    if (!shared) {
      llvm::AllocaInst* local = b_.allocate(type, array.name);
      local->setAlignment(llvm::Align(b_.isGpu() ? 16 : 64));
      return local;
    }
    auto* global = new llvm::GlobalVariable(
        b_.module(), type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
        "ndk$shared", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    global->setAlignment(llvm::Align(16));
    return global;
  }

  Value* baseOf(ir::ArrayId array) {
    Storage& storage = storageOf(array);
    if (!storage.base) {
      storage.base = define(function_[array]);
      storage.readOnly = function_[array].space == ir::Space::Constant;
    }
    return storage.cell ? b_.CreateLoad(storage.base->getType(), storage.cell) : storage.base;
  }

  Place placeOf(const Stmt& access) {
    const ir::Array& array = function_[access.array];
    llvm::Type* element = elementTypeOf(array);
    Value* address = baseOf(access.array);
    if (b_.isGpu()) {
      const Expressions::Offset offset = values_.split(access.indices[0]);
      address = b_.CreateGEP(element, address, b_.CreateSExt(offset.variable, b_.getInt64Ty()));
      if (offset.constant != 0) address = b_.CreateConstGEP1_64(element, address, offset.constant);
    } else {
      address = b_.CreateInBoundsGEP(element, address,
                                     b_.CreateSExt(values_(access.indices[0]), b_.getInt64Ty()));
    }
    return {address, array.type, storageOf(access.array).readOnly};
  }

  void emit(const ir::Block& block) {
    const std::size_t scope = values_.enter();
    for (const Stmt& stmt : block) emit(stmt);
    values_.leave(scope);
  }

  void emit(const Stmt& stmt) {
    switch (stmt.kind) {
      case StmtKind::Let: values_.declare(stmt.results[0], values_.assignedBy(stmt)); break;
      case StmtKind::Assign: values_.assign(stmt.target, values_.assignedBy(stmt)); break;
      case StmtKind::Prefetch: break;  // Only vector code gains by one.
      case StmtKind::Load: load(stmt); break;
      case StmtKind::Store: store(stmt); break;
      case StmtKind::Atomic: atomic(stmt); break;
      case StmtKind::Allocate: zero(stmt); break;
      case StmtKind::If: branch(stmt); break;
      case StmtKind::For: countedLoop(stmt); break;
      case StmtKind::Loop: endlessLoop(stmt); break;
      case StmtKind::Scope: scope(stmt); break;
      case StmtKind::Exit: exit(stmt); break;
      case StmtKind::Print: emitPrint(b_, stmt.text, values_(stmt.operands)); break;
      case StmtKind::Report: emitReport(b_, latch_, tag_, values_(stmt.operands)); break;
      case StmtKind::Barrier: emitBarrier(b_, values_(stmt.operands)); break;
      case StmtKind::GridBarrier: gridBarrier(stmt); break;
      case StmtKind::Swap: swap(stmt); break;
      case StmtKind::Shuffle: shuffle(stmt); break;
      case StmtKind::Address:
      case StmtKind::LoadMatrix:
      case StmtKind::CopyAsync:
      case StmtKind::AwaitCopies:
      case StmtKind::MultiplyMatrix:
      case StmtKind::StartProduct:
      case StmtKind::AwaitProducts: useMatrixUnit(stmt); break;
      case StmtKind::Apply:
      case StmtKind::Accumulate:
      case StmtKind::GroupScan:
      case StmtKind::Assert:
      case StmtKind::Keep:
      case StmtKind::GroupReduce:
      case StmtKind::Part:
      case StmtKind::CooperativeCopy:
        throw InternalError("a statement that was not lowered reached code generation");
    }
  }

  void load(const Stmt& stmt) {
    const auto loaded = emitLoad(b_, placeOf(stmt), static_cast<int>(stmt.results.size()));
    for (std::size_t i = 0; i < loaded.size(); ++i) values_.declare(stmt.results[i], loaded[i]);
  }

  void store(const Stmt& stmt) {
    const auto operands = values_(stmt.operands);
    emitStore(b_, placeOf(stmt), operands);
  }

  void atomic(const Stmt& stmt) {
    const auto operands = values_(stmt.operands);
    Value* old = emitAtomic(b_, {placeOf(stmt), stmt.combine, operands, !stmt.results.empty(),
                                 storageOf(stmt.array).onlySummed, latch_});
    if (!stmt.results.empty()) values_.declare(stmt.results[0], old);
  }

  void zero(const Stmt& allocation) {
    if (!allocation.isZeroed) return;
    const ir::ArrayId id = allocation.array;
    const ir::Array& array = function_[id];
    b_.CreateMemSet(baseOf(id), b_.getInt8(0), elementsOf(array) * sizeOf(array.type),
                    llvm::Align(16));
  }

  void branch(const Stmt& stmt) {
    Value* condition = values_(stmt.operands[0]);
    llvm::BasicBlock* then = b_.newBlock("then");
    llvm::BasicBlock* done = b_.newBlock("endif");
    llvm::BasicBlock* otherwise = stmt.otherwise.empty() ? done : b_.newBlock("else");
    const bool fails = std::ranges::any_of(stmt.body, [&](const Stmt& inner) {
      return inner.kind == StmtKind::Report || (!record_.empty() && inner.target == record_[0]);
    });
    b_.CreateCondBr(
        condition, then, otherwise,
        fails ? llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights() : nullptr);
    b_.SetInsertPoint(then);
    emit(stmt.body);
    if (otherwise != done) {
      otherwise->moveAfter(b_.GetInsertBlock());
      b_.CreateBr(done);
      b_.SetInsertPoint(otherwise);
      emit(stmt.otherwise);
    }
    b_.continueIn(done);
  }

  void countedLoop(const Stmt& stmt) {
    if (vectorLoops_.contains(&stmt)) {
      const auto emitScalar = [&](Value* begin, Value* end) {
        emitCounted(stmt.results[0], {begin, end, Builder::integerLike(begin, 1)}, stmt.body, 1);
      };
      emitSimdLoop(b_, values_, function_, stmt, vectorLoops_.at(&stmt),
                   {[this](ir::ArrayId array) { return baseOf(array); }, emitScalar});
      return;
    }
    emitCounted(stmt.results[0], values_(stmt.operands), stmt.body,
                stmt.isVectorLoop() ? 0 : stmt.unroll);
  }

  /// `range` is begin, end and step.
  void emitCounted(Expr variable, Values range, const ir::Block& body, int unroll) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* top = b_.newBlock("for");
    llvm::BasicBlock* done = b_.newBlock("endfor");
    b_.CreateCondBr(b_.CreateICmpSLT(range[0], range[1]), top, done);

    b_.SetInsertPoint(top);
    llvm::PHINode* index = b_.CreatePHI(range[0]->getType(), 2);
    const std::size_t scope = values_.enter();
    if (variable) values_.declare(variable, index);
    emit(body);
    values_.leave(scope);
    Value* next = b_.CreateNSWAdd(index, range[2]);
    index->addIncoming(range[0], before);
    index->addIncoming(next, b_.GetInsertBlock());
    llvm::Instruction* back = b_.CreateCondBr(b_.CreateICmpSLT(next, range[1]), top, done);
    b_.setUnrolling(back, unroll);
    done->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(done);
  }

  void endlessLoop(const Stmt& stmt) {
    llvm::BasicBlock* top = b_.newBlock("loop");
    b_.continueIn(top);
    emit(stmt.body);
    jump(top);
  }

  void scope(const Stmt& stmt) {
    llvm::BasicBlock* done = b_.newBlock("endscope");
    llvm::BasicBlock* outer = std::exchange(exits_[stmt.label], done);
    emit(stmt.body);
    exits_[stmt.label] = outer;
    b_.continueIn(done);
  }

  void exit(const Stmt& stmt) {
    invariant(exits_[stmt.label] != nullptr, "an exit has no scope");
    jump(exits_[stmt.label]);
  }

  void jump(llvm::BasicBlock* target) {
    b_.CreateBr(target);
    b_.SetInsertPoint(b_.newBlock("unreachable"));
  }

  void gridBarrier(const Stmt& stmt) {
    invariant(gridBarriers_.has_value(), "a CPU function has a grid barrier");
    Value* failed = stmt.operands.empty() ? nullptr : values_(stmt.operands[0]);
    Value* anyFailed = gridBarriers_->emit(baseOf(stmt.array), failed);
    if (failed != nullptr) values_.declare(stmt.results[0], anyFailed);
  }

  void swap(const Stmt& stmt) {
    Value* first = baseOf(stmt.array);
    b_.CreateStore(baseOf(stmt.otherArray), storageOf(stmt.array).cell);
    b_.CreateStore(first, storageOf(stmt.otherArray).cell);
  }

  void shuffle(const Stmt& stmt) {
    invariant(b_.isGpu(), "a CPU function has a shuffle");
    const auto operands = values_(stmt.operands);
    values_.declare(stmt.results[0],
                    emitShuffle(b_, operands[0], stmt.results[0].type(), operands[1]));
  }

  void useMatrixUnit(const Stmt& stmt) {
    auto operands = values_(stmt.operands);
    if (stmt.isAccess()) operands.push_back(placeOf(stmt).address);
    const auto results = emitTileStatement(b_, stmt, operands, startsProducts_);
    for (std::size_t i = 0; i < results.size(); ++i) values_.declare(stmt.results[i], results[i]);
  }

  const ir::Function& function_;
  Builder b_;
  Expressions values_;
  std::vector<Storage> arrays_;
  std::unordered_map<int, llvm::BasicBlock*> exits_;
  std::unordered_map<const Stmt*, middle::SimdLoop> vectorLoops_;
  std::vector<Expr> record_;  ///< Of a failure, on a CPU.
  Value* latch_ = nullptr;
  Value* tag_ = nullptr;
  std::optional<GridBarriers> gridBarriers_;
  bool startsProducts_ = ir::contains(function_.body, StmtKind::StartProduct);
};

bool isArray(const ir::Argument& argument) {
  return argument.kind == WordKind::Array || argument.kind == WordKind::Temporary;
}

/// A function with a parameter for each argument, and then `extra` more of 64 bits.
llvm::Function* declare(llvm::Module& module, const ir::Function& function, const std::string& name,
                        Processor processor, int extra) {
  llvm::Type* word = llvm::Type::getInt64Ty(module.getContext());
  llvm::Type* pointer =
      llvm::PointerType::get(module.getContext(), processor.isGpu() ? kGlobalSpace : 0);
  std::vector<llvm::Type*> parameters;
  for (const ir::Argument& argument : function.arguments) {
    parameters.push_back(isArray(argument) || argument.kind == WordKind::Latch ? pointer : word);
  }
  parameters.insert(parameters.end(), extra, word);
  auto* type =
      llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), parameters, false);
  auto* result = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, name, module);
  result->setDoesNotThrow();

  // LLVM takes it that no barrier changes what a `noalias` pointer points to.
  const bool synchronises = ir::anyStmt(function.body, [](const Stmt& stmt) {
    return stmt.kind == StmtKind::Barrier || stmt.kind == StmtKind::GridBarrier;
  });
  for (unsigned i = 0; i < function.arguments.size(); ++i) {
    const ir::Argument& argument = function.arguments[i];
    if (!isArray(argument)) continue;
    result->getArg(i)->setName(function[argument.array].name);
    if (argument.readOnly) result->addParamAttr(i, llvm::Attribute::ReadOnly);
    if (argument.readOnly || !synchronises) result->addParamAttr(i, llvm::Attribute::NoAlias);
  }
  return result;
}

void emitKernel(llvm::Module& module, const ir::Function& function, Processor processor) {
  llvm::Function* kernel = declare(module, function, function.name, processor, 0);
  kernel->setCallingConv(llvm::CallingConv::PTX_Kernel);
  kernel->setConvergent();
  kernel->addFnAttr("nvvm.reqntid", std::to_string(function.threads));
  if (function.residentBlocks != 0)
    kernel->addFnAttr("nvvm.minctasm", std::to_string(function.residentBlocks));
  if (function.fast) kernel->addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
  Emitter(*kernel, function, processor).emitThread();
}

llvm::Function* emitTasks(llvm::Module& module, const ir::Function& function, Processor processor) {
  const std::string name = function.name + "." + (processor.name ? processor.name : "tasks");
  llvm::Function* tasks = declare(module, function, name, processor, processor.heedsStop ? 3 : 2);
  tasks->setLinkage(llvm::GlobalValue::InternalLinkage);
  tasks->addFnAttr(llvm::Attribute::NoInline);
  tasks->addFnAttr("probe-stack", "inline-asm");
  setProcessor(*tasks, processor);
  const unsigned count = function.arguments.size();
  Emitter(*tasks, function, processor)
      .emitTasks(tasks->getArg(count), tasks->getArg(count + 1),
                 processor.heedsStop ? tasks->getArg(count + 2) : nullptr);
  return tasks;
}

/// The entry only unpacks the words, since `noalias` can be said of parameters alone.
void emitCpuEntry(llvm::Module& module, const ir::Function& function, Processor processor,
                  std::span<const Processor> wider) {
  llvm::Function* tasks = emitTasks(module, function, processor);
  const unsigned count = function.arguments.size();

  llvm::IRBuilder<> b(module.getContext());
  std::vector<llvm::Type*> parameters{b.getPtrTy()};
  parameters.resize(1 + tasks->arg_size() - count, b.getInt64Ty());
  auto* type = llvm::FunctionType::get(b.getVoidTy(), parameters, false);
  auto* entry =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, function.name, module);
  entry->setDoesNotThrow();
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", entry));
  std::vector<Value*> arguments;
  for (unsigned i = 0; i < count; ++i) {
    Value* word = b.CreateConstInBoundsGEP1_64(b.getInt64Ty(), entry->getArg(0), i);
    arguments.push_back(b.CreateLoad(tasks->getArg(i)->getType(), word));
  }
  for (llvm::Argument& rest : llvm::drop_begin(entry->args())) arguments.push_back(&rest);
  Value* chosen = tasks;
  if (!wider.empty() && ir::anyStmt(function.body, &Stmt::isVectorLoop)) {
    Value* level =
        b.CreateCall(module.getOrInsertFunction("ndk_instruction_set_v1", b.getInt32Ty()));
    for (unsigned i = 0; i < wider.size(); ++i) {
      chosen = b.CreateSelect(b.CreateICmpUGT(level, b.getInt32(i)),
                              emitTasks(module, function, wider[i]), chosen);
    }
  }
  b.CreateCall(tasks->getFunctionType(), chosen, arguments);
  b.CreateRetVoid();
}

}  // namespace

void emitFunction(llvm::Module& module, const ir::Function& function, Processor processor,
                  std::span<const Processor> wider) {
  invariant(!module.getNamedValue(function.name), "two symbols share a name");
  if (processor.isGpu()) return emitKernel(module, function, processor);
  emitCpuEntry(module, function, processor, wider);
}

}  // namespace ndk::codegen
