#include "compiler/codegen/nvptx/matrix_unit.h"

#include <fmt/format.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

namespace ndk::codegen {
namespace {

using ir::Stmt;
using ir::StmtKind;
using Results = llvm::SmallVector<Value*>;

/// A swizzle repeats after eight lines, and a tile starts at such a place.
constexpr int kSwizzlePeriod = 8 * ir::kSwizzleBytes;
/// What one instruction takes of a tile's depth.
constexpr int kStepBytes = 32;

const char* ptxName(Type type) {
  switch (type) {
    case Type::Float16: return "f16";
    case Type::BFloat16: return "bf16";
    case Type::Float32: return "tf32";
    case Type::Float64: return "f64";
    case Type::Int8: return "s8";
    default: return "u8";
  }
}

const char* ptxNameOfSums(Type factor) {
  return isInteger(factor) ? "s32" : factor == Type::Float64 ? "f64" : "f32";
}

const char* constraintOf(const Value* value) {
  const llvm::Type* type = value->getType();
  if (type->isFloatingPointTy()) return type->isDoubleTy() ? "d" : "f";
  return type->isIntegerTy(32) ? "r" : "l";
}

/// Such as `{$4, $5}`.
std::string registers(std::size_t first, std::size_t count) {
  std::vector<std::string> names;
  for (std::size_t k = 0; k < count; ++k) names.push_back(fmt::format("${}", first + k));
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

Results partsOf(Builder& b, Value* aggregate, std::size_t count) {
  Results parts;
  for (unsigned k = 0; k < count; ++k) parts.push_back(b.CreateExtractValue(aggregate, k));
  return parts;
}

/// `text` changes `sums` in place. It numbers those first, and then `inputs`.
Results assemble(Builder& b, const std::string& text, Values sums, Values inputs,
                 bool touchesMemory = true) {
  std::vector<std::string> constraints;
  llvm::SmallVector<llvm::Type*> results, parameters;
  for (Value* sum : sums) {
    constraints.push_back(std::string("=") + constraintOf(sum));
    results.push_back(sum->getType());
  }
  for (Value* input : inputs) constraints.emplace_back(constraintOf(input));
  for (std::size_t k = 0; k < sums.size(); ++k) constraints.push_back(std::to_string(k));
  if (touchesMemory) constraints.emplace_back("~{memory}");
  Results arguments(inputs);
  llvm::append_range(arguments, sums);
  for (Value* argument : arguments) parameters.push_back(argument->getType());
  llvm::Type* result =
      sums.empty() ? b.getVoidTy() : llvm::StructType::get(b.getContext(), results);
  llvm::CallInst* call =
      b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, parameters, false), text,
                                        fmt::format("{}", fmt::join(constraints, ",")), true),
                   arguments);
  call->setConvergent();
  return partsOf(b, call, sums.size());
}

/// Only whole chunks of 16 bytes can pass the first-level cache by.
Results copyAsync(Builder& b, const Stmt& stmt, Values operands) {
  const std::int64_t bytes = stmt.operands[2].integer().value_or(0);
  Results inputs{b.CreatePtrToInt(operands[3], b.getInt32Ty()), operands[0]};
  const bool mayBeAbsent = !stmt.operands[1].is(1);
  if (mayBeAbsent) inputs.push_back(b.CreateSelect(operands[1], operands[2], b.getInt32(0)));
  return assemble(b,
                  fmt::format("cp.async.{}.shared.global [$0], [$1], {}{};",
                              bytes == 16 ? "cg" : "ca", bytes, mayBeAbsent ? ", $2" : ""),
                  {}, inputs);
}

/// Before sm_90 a `float64` instruction has half the rows and half the depth.
Results multiplyByQuarters(Builder& b, Values operands) {
  Results sums;
  for (std::size_t half = 0; half < 2; ++half) {
    Results pair(operands.slice(6 + 2 * half, 2));
    for (std::size_t step = 0; step < 2; ++step) {
      pair = assemble(
          b, "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {$0, $1}, {$2}, {$3}, {$0, $1};",
          pair, {operands[2 * step + half], operands[4 + step]}, false);
    }
    llvm::append_range(sums, pair);
  }
  return sums;
}

Results multiplyMatrix(Builder& b, const Stmt& stmt, Values operands) {
  const auto [first, second] = stmt.matrices.types;
  const bool isDouble = first == Type::Float64;
  if (isDouble && b.processor().architecture < 90) return multiplyByQuarters(b, operands);
  return assemble(
      b,
      fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {4}, {5}, {6}, {4};",
                  isDouble ? 8 : kStepBytes / sizeOf(first), ptxNameOfSums(first), ptxName(first),
                  ptxName(second), registers(0, 4), registers(4, 4), registers(8, 2)),
      operands.drop_front(6), operands.take_front(6), false);
}

/// The word that tells `wgmma` where step `step` of a swizzled tile lies. Its fields count 16
/// bytes.
Value* describeTile(Builder& b, Value* address, Type type, bool isTransposed, int step) {
  constexpr std::uint64_t kSwizzledBy128 = std::uint64_t{1} << 62;
  constexpr std::uint32_t kAddressMask = 0x3ffff;
  const int line = isTransposed ? ir::kSwizzleBytes / sizeOf(type) : 1;
  const std::uint64_t toNextRows = isTransposed ? line * ir::kSwizzleBytes : 16;
  const int advance = step * kStepBytes * line;
  Value* start = b.CreateLShr(b.CreateAnd(b.CreateTrunc(address, b.getInt32Ty()), kAddressMask), 4);
  Value* low = b.CreateAdd(start, b.getInt32(advance / 16 + (toNextRows / 16 << 16)));
  return b.CreateOr(b.CreateZExt(low, b.getInt64Ty()),
                    kSwizzledBy128 | std::uint64_t{kSwizzlePeriod / 16} << 32);
}

Results startProduct(Builder& b, const Stmt& stmt, Values operands) {
  const auto [types, isTransposed] = stmt.matrices;
  const std::size_t count = stmt.results.size();
  const std::string options =
      isInteger(types[0]) ? ""
      : isHalf(types[0])  ? fmt::format(", 1, 1, {:d}, {:d}", isTransposed[0], isTransposed[1])
                          : ", 1, 1";
  std::string text = "wgmma.fence.sync.aligned;\n";
  Results tiles;
  for (int step = 0; step < ir::kSwizzleBytes / kStepBytes; ++step) {
    text += fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, ${}, ${}, 1{};\n",
                        2 * count, kStepBytes / sizeOf(types[0]), ptxNameOfSums(types[0]),
                        ptxName(types[0]), ptxName(types[1]), registers(0, count),
                        count + tiles.size(), count + tiles.size() + 1, options);
    for (std::size_t side = 0; side < 2; ++side)
      tiles.push_back(describeTile(b, operands[side], types.at(side), isTransposed.at(side), step));
  }
  return assemble(b, text + "wgmma.commit_group.sync.aligned;", operands.drop_front(2), tiles);
}

}  // namespace

Results emitTileStatement(Builder& b, const Stmt& stmt, Values operands, bool feedsProducts) {
  const auto pending = [&] { return stmt.operands[0].integer().value_or(0); };
  switch (stmt.kind) {
    case StmtKind::Address: return {b.CreatePtrToInt(operands[0], b.getInt64Ty())};
    case StmtKind::LoadMatrix: {
      const auto intrinsic = stmt.matrices.isTransposed[0]
                                 ? llvm::Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                 : llvm::Intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16;
      return partsOf(b, b.CreateIntrinsic(intrinsic, {operands[0]->getType()}, operands), 4);
    }
    case StmtKind::CopyAsync: return copyAsync(b, stmt, operands);
    case StmtKind::AwaitCopies:
      // A barrier alone does not show `wgmma` what threads have written.
      return assemble(b,
                      fmt::format("cp.async.commit_group;\ncp.async.wait_group {};{}", pending(),
                                  feedsProducts ? "\nfence.proxy.async.shared::cta;" : ""),
                      {}, {});
    case StmtKind::MultiplyMatrix: return multiplyMatrix(b, stmt, operands);
    case StmtKind::StartProduct: return startProduct(b, stmt, operands);
    default:
      return assemble(b, fmt::format("wgmma.wait_group.sync.aligned {};", pending()),
                      operands.drop_front(), {});
  }
}

Value* dynamicSharedMemory(Builder& b) {
  constexpr const char* kName = "ndk$dynamic";
  if (Value* declared = b.module().getNamedGlobal(kName)) return declared;
  auto* memory = new llvm::GlobalVariable(b.module(), llvm::ArrayType::get(b.getInt8Ty(), 0), false,
                                          llvm::GlobalValue::ExternalLinkage, nullptr, kName,
                                          nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(kSwizzlePeriod));
  return memory;
}

}  // namespace ndk::codegen
