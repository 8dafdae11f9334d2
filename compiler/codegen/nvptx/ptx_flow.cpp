#include "compiler/codegen/nvptx/ptx_flow.h"

#include <llvm/ADT/StringExtras.h>

#include <array>

namespace ndk::codegen {
namespace {

bool writesRegister(const PtxLine& line) {
  return line.operands.size() > 1 && line.operands[0].starts_with('%');
}

/// The operands that `line` reads, less the condition of a choice.
llvm::ArrayRef<llvm::StringRef> inputsOf(const PtxLine& line) {
  return llvm::ArrayRef(line.operands).drop_front().drop_back(line.opcode.starts_with("selp."));
}

bool copies(const PtxLine& line) {
  return line.opcode.starts_with("mov.") || line.opcode.starts_with("selp.");
}

/// Whether some value of one operand makes the result equal to another.
bool hasIdentity(const PtxLine& line) {
  constexpr std::array<llvm::StringRef, 14> kNames = {"add", "sub", "mul", "mad", "div",
                                                      "rem", "and", "or",  "xor", "shl",
                                                      "shr", "shf", "min", "max"};
  return llvm::is_contained(kNames, line.opcode.split('.').first);
}

}  // namespace

PtxLine::PtxLine(llvm::StringRef line) : text(line) {
  std::tie(opcode, line) = llvm::getToken(line);
  llvm::SplitString(line, operands, " \t,;");
}

std::optional<std::int64_t> PtxLine::integer(std::size_t k) const {
  std::int64_t value = 0;
  return llvm::to_integer(operands[k], value) ? std::optional(value) : std::nullopt;
}

PtxFlow::PtxFlow(std::span<const PtxLine> function) : function_(function) {
  findConstants();
  for (const PtxLine& line : function) {
    if (writesRegister(line) && (copies(line) || (hasIdentity(line) && mayFold(line))))
      llvm::append_range(copiedFrom_[line[0]], inputsOf(line));
  }
}

bool PtxFlow::mayBeConstant(llvm::StringRef operand) const {
  return llvm::isDigit(operand.front()) || operand.front() == '-' || constants_.contains(operand);
}

bool PtxFlow::mayFold(const PtxLine& line) const {
  return llvm::any_of(inputsOf(line), [&](auto input) { return constants_.contains(input); });
}

Registers PtxFlow::sourcesOf(bool (&isUser)(const PtxLine&)) const {
  Registers found;
  for (const PtxLine& line : function_)
    if (isUser(line)) found.insert_range(inputsOf(line));
  for (std::size_t k = 0; k < found.size(); ++k) found.insert_range(copiedFrom_.lookup(found[k]));
  return found;
}

void PtxFlow::findConstants() {
  llvm::DenseMap<llvm::StringRef, llvm::SmallVector<const PtxLine*, 2>> readers;
  for (const PtxLine& line : function_) {
    if (!writesRegister(line)) continue;
    for (const llvm::StringRef input : inputsOf(line))
      if (input.starts_with('%')) readers[input].push_back(&line);
    if (mayGiveConstant(line)) constants_.insert(line[0]);
  }
  for (std::size_t k = 0; k < constants_.size(); ++k) {
    for (const PtxLine* reader : readers.lookup(constants_[k]))
      if (mayGiveConstant(*reader)) constants_.insert((*reader)[0]);
  }
}

bool PtxFlow::mayGiveConstant(const PtxLine& line) const {
  const auto isConstant = [&](llvm::StringRef input) { return mayBeConstant(input); };
  return copies(line) ? llvm::any_of(inputsOf(line), isConstant)
                      : llvm::all_of(inputsOf(line), isConstant);
}

}  // namespace ndk::codegen
