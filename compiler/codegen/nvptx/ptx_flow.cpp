#include "compiler/codegen/nvptx/ptx_flow.h"

#include <llvm/ADT/StringExtras.h>

#include <array>

namespace ndk::codegen {
namespace {

bool isRegister(llvm::StringRef operand) { return operand.starts_with('%'); }

bool isLiteral(llvm::StringRef operand) {
  return llvm::isDigit(operand.front()) || operand.front() == '-';
}

auto registersWrittenBy(const PtxLine& line) {
  const std::size_t count = line.operands.size() > line.resultCount ? line.resultCount : 0;
  return llvm::make_filter_range(llvm::ArrayRef(line.operands).take_front(count), isRegister);
}

/// The operands that `line` reads, less the condition of a choice.
llvm::ArrayRef<llvm::StringRef> inputsOf(const PtxLine& line) {
  return llvm::ArrayRef(line.operands)
      .drop_front(line.resultCount)
      .drop_back(line.opcode.starts_with("selp."));
}

bool copies(const PtxLine& line) {
  return line.opcode.starts_with("mov.") || line.opcode.starts_with("selp.");
}

bool givesLiteral(const PtxLine& line) {
  return copies(line) ? llvm::any_of(inputsOf(line), isLiteral)
                      : llvm::all_of(inputsOf(line), isLiteral);
}

/// No one operand settles such a result, since another may be a NaN.
bool isFloatArithmetic(const PtxLine& line) {
  constexpr std::array<llvm::StringRef, 5> kNames = {"add", "sub", "mul", "fma", "div"};
  return (line.opcode.ends_with(".f32") || line.opcode.ends_with(".f64")) &&
         llvm::is_contained(kNames, line.opcode.split('.').first);
}

/// Whether some value of one operand makes the result equal to another.
bool hasIdentity(const PtxLine& line) {
  constexpr std::array<llvm::StringRef, 14> kNames = {"add", "sub", "mul", "mad", "div",
                                                      "rem", "and", "or",  "xor", "shl",
                                                      "shr", "shf", "min", "max"};
  return llvm::is_contained(kNames, line.opcode.split('.').first);
}

}  // namespace

PtxLine::PtxLine(llvm::StringRef line) : text(line), statement(line.trim()) {
  if (statement.consume_front("{ .reg .b32 tmp; ")) statement.consume_back(" }");
  std::tie(opcode, line) = llvm::getToken(statement);
  llvm::SplitString(line, operands, " \t,;{}");
  if (line.ltrim().starts_with('{')) resultCount += line.split('}').first.count(',');
}

std::optional<std::int64_t> PtxLine::integer(std::size_t k) const {
  std::int64_t value = 0;
  return llvm::to_integer(operands[k], value) ? std::optional(value) : std::nullopt;
}

PtxFlow::PtxFlow(std::span<const PtxLine> function) : function_(function) {
  findConstants();
  for (const PtxLine& line : function) {
    for (const llvm::StringRef result : registersWrittenBy(line)) {
      if (copies(line) || (hasIdentity(line) && mayFold(line)))
        llvm::append_range(copiedFrom_[result], inputsOf(line));
    }
  }
}

bool PtxFlow::mayBeConstant(llvm::StringRef operand) const {
  return isLiteral(operand) || constants_.contains(operand);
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
    if (registersWrittenBy(line).empty()) continue;
    for (const llvm::StringRef input : inputsOf(line))
      if (isRegister(input)) readers[input].push_back(&line);
    if (givesLiteral(line)) constants_.insert_range(registersWrittenBy(line));
  }
  const auto isConstant = [&](llvm::StringRef input) { return mayBeConstant(input); };
  for (std::size_t k = 0; k < constants_.size(); ++k) {
    for (const PtxLine* reader : readers.lookup(constants_[k])) {
      if (!isFloatArithmetic(*reader) || llvm::all_of(inputsOf(*reader), isConstant))
        constants_.insert_range(registersWrittenBy(*reader));
    }
  }
}

}  // namespace ndk::codegen
