#include "compiler/codegen/nvptx/respelling.h"

#include <fmt/format.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>

#include <span>
#include <vector>

namespace ndk::codegen {
namespace {

/// A line of PTX. If it is an instruction, the first operand is the register that it writes.
struct Line {
  std::string_view text;
  llvm::StringRef opcode;
  llvm::SmallVector<llvm::StringRef, 4> operands;

  explicit Line(llvm::StringRef line) : text(line) {
    std::tie(opcode, line) = llvm::getToken(line);
    llvm::SplitString(line, operands, " \t,;");
  }

  std::string_view operator[](std::size_t k) const { return operands[k]; }
};

using Registers = llvm::SetVector<llvm::StringRef>;

/// The registers whose values may reach one of `opcodes` unchanged.
Registers sourcesOf(llvm::ArrayRef<llvm::StringRef> opcodes, std::span<const Line> function) {
  Registers found;
  llvm::DenseMap<llvm::StringRef, llvm::SmallVector<llvm::StringRef, 2>> copiedFrom;
  for (const Line& line : function) {
    if (llvm::is_contained(opcodes, line.opcode))
      found.insert_range(llvm::drop_begin(line.operands));
    if (line.opcode == "mov.b32" || line.opcode == "selp.b32")
      llvm::append_range(copiedFrom[line[0]], llvm::drop_begin(line.operands));
  }
  for (std::size_t k = 0; k < found.size(); ++k) found.insert_range(copiedFrom.lookup(found[k]));
  return found;
}

/// The constant count of a shift, or else 0.
int countOf(const Line& shift) {
  int count = 0;
  return llvm::to_integer(shift[2], count) ? count : 0;
}

/// The assembler negates a 16-bit integer in 32 bits, and then takes 32768 for a valid result. A
/// `sub` negates if the assembler finds that its first operand is 0.
std::string withoutShortNegation(const Line& line) {
  if (line.opcode == "neg.s16") return fmt::format("\tmul.lo.s16 \t{}, {}, -1;", line[0], line[1]);
  if (line.opcode == "sub.s16")
    return fmt::format("\tmad.lo.s16 \t{}, {}, -1, {};", line[0], line[2], line[1]);
  if (line.opcode != "abs.s16") return std::string(line.text);
  return fmt::format(
      "\t{{ .reg .b32 wide; cvt.s32.s16 wide, {}; abs.s32 wide, wide; cvt.u16.u32 {}, wide; }}",
      line[1], line[0]);
}

/// Code that follows `line` and leaves its result as it is, but which the assembler does not see
/// through. It costs one instruction.
std::string hideResult(const Line& line) {
  if (line.opcode.ends_with("32"))
    return fmt::format("\tprmt.b32 \t{0}, {0}, 0, 0x3210;\n", line[0]);
  return fmt::format(
      "\t{{ .reg .b32 low, high; mov.b64 {{low, high}}, {0}; prmt.b32 high, high, 0, 0x3210; "
      "mov.b64 {0}, {{low, high}}; }}\n",
      line[0]);
}

/// Finds the results in a function that the assembler must know nothing about.
class Hazards {
 public:
  explicit Hazards(std::span<const Line> function)
      : compared_(sourcesOf({"min.s32", "max.s32"}, function)),
        widened_(sourcesOf({"cvt.u64.u32", "cvt.s64.s32"}, function)) {
    for (const Line& line : function)
      if (line.opcode == "shr.u64") rightShifts_.insert({line[1], countOf(line)});
  }

  bool contains(const Line& line) const {
    // It takes an absolute value for never negative, though that of the lowest integer is.
    if (line.opcode == "abs.s32" || line.opcode == "abs.s64") return true;
    // It merges two minima or maxima into one of three operands, and drops the negation of any.
    // A difference becomes a negation in an unrolled loop that starts from 0.
    if (line.opcode == "neg.s32") return true;
    if (line.opcode == "sub.s32") return compared_.contains(line[0]);
    // It loses a carry when it subtracts a 64-bit integer from the high half of a product.
    if (line.opcode == "mul.hi.u32") return widened_.contains(line[0]);
    // It takes the difference of the two halves of a rotation for their sum.
    return line.opcode == "shl.b64" && rightShifts_.contains({line[1], 64 - countOf(line)});
  }

 private:
  Registers compared_;
  Registers widened_;
  llvm::DenseSet<std::pair<llvm::StringRef, int>> rightShifts_;  // A register, and a count.
};

void appendFunction(std::span<const Line> function, std::string& out) {
  const Hazards hazards(function);
  for (const Line& line : function) {
    out += withoutShortNegation(line);
    out += '\n';
    if (hazards.contains(line)) out += hideResult(line);
  }
}

}  // namespace

std::string respellForAssembler(std::string_view ptx) {
  std::string out;
  std::vector<Line> function;
  for (llvm::StringRef rest = ptx; !rest.empty();) {
    llvm::StringRef line;
    std::tie(line, rest) = rest.split('\n');
    function.emplace_back(line);
    if (line != "}" && !rest.empty()) continue;
    appendFunction(function, out);
    function.clear();
  }
  return out;
}

}  // namespace ndk::codegen
