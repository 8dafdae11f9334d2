// What NVIDIA's assembler may find out about the registers of a function of PTX.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ndk::codegen {

/// The first operands of an arithmetic instruction are the registers that it writes.
struct PtxLine {
  std::string_view text;
  llvm::StringRef statement;  ///< `text`, less the scope in which LLVM declares a `tmp`.
  llvm::StringRef opcode;
  llvm::SmallVector<llvm::StringRef, 4> operands;  ///< Each name in braces is one.
  std::size_t resultCount = 1;

  explicit PtxLine(llvm::StringRef line);

  std::string_view operator[](std::size_t k) const { return operands[k]; }
  /// Nothing, if the operand is a register.
  std::optional<std::int64_t> integer(std::size_t k) const;
};

using Registers = llvm::SetVector<llvm::StringRef>;

/// The assembler folds constants that LLVM has not: it unrolls more loops, and reads inline
/// assembly. A register that starts from a constant may so become one. An integer computed from
/// it may then become a constant, as `x & 0` does, or a copy, as `x + 0` does.
class PtxFlow {
 public:
  /// `function` must outlive this.
  explicit PtxFlow(std::span<const PtxLine> function);

  bool mayBeConstant(llvm::StringRef operand) const;
  /// Whether `line` reads a register that may become a constant.
  bool mayFold(const PtxLine& line) const;
  /// The registers whose values may reach, unchanged, an instruction for which `isUser` holds.
  Registers sourcesOf(bool (&isUser)(const PtxLine&)) const;

 private:
  void findConstants();

  std::span<const PtxLine> function_;
  Registers constants_;
  llvm::DenseMap<llvm::StringRef, llvm::SmallVector<llvm::StringRef, 2>> copiedFrom_;
};

}  // namespace ndk::codegen
